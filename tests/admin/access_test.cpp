#include <gmock/gmock.h>

#include "admin/admin_fixture.hpp"

namespace headgate::test {
namespace {

using testing::HasSubstr;

constexpr std::pair<const char*, const char*> guarded_routes[] = {{"GET", "/"},
                                                                  {"GET", "/metrics"},
                                                                  {"GET", "/v1/status"},
                                                                  {"GET", "/v1/limits"},
                                                                  {"GET", "/v1/limits/bots/top"},
                                                                  {"GET", "/v1/limits/bots/key?ip=192.0.2.1"},
                                                                  {"PUT", "/v1/limits/bots/key?ip=192.0.2.1&ban=1h"},
                                                                  {"DELETE", "/v1/limits/bots/key?ip=192.0.2.1"},
                                                                  {"GET", "/v1/bans"},
                                                                  {"POST", "/v1/reload"}};

std::string rules_with_admin(const std::string& admin) {
    return "admin: " + admin + "\nlimits: [{name: bots, per: ip, rate: 5/minute}]";
}

void expect_all_routes(OperatedGateway& gateway, unsigned status, const OperatedGateway::Headers& headers,
                       std::string_view host = "127.0.0.1:9090") {
    for (const auto& [method, target] : guarded_routes) {
        const AdminAnswer answer = gateway.ask(method, target, headers, host);
        EXPECT_EQ(answer.status, status) << method << ' ' << target << " on " << host;
        EXPECT_EQ(answer.header("Access-Control-Allow-Origin"), "");
    }
}

TEST(AdminToken, EveryRouteWantsExactlyIt) {
    OperatedGateway gateway{rules_with_admin("{listen: 127.0.0.1:9090, token: open-sesame-0123456789}")};
    expect_all_routes(gateway, 401, {});
    for (const char* wrong : {"", "Bearer", "Bearer open-sesame-012345678", "Bearer open-sesame-01234567890",
                              "Basic open-sesame-0123456789", "open-sesame-0123456789"}) {
        expect_all_routes(gateway, 401, {{"Authorization", wrong}});
    }
    EXPECT_EQ(gateway.last_reload().succeeded, 1U);
    EXPECT_THAT(gateway.get("/metrics").header("WWW-Authenticate"), testing::StartsWith("Bearer"));
    expect_all_routes(gateway, 200, {{"authorization", "bearer open-sesame-0123456789"}}, "gateway.example");
}

TEST(AdminToken, HealthAndTheEmptyPageNeedNone) {
    OperatedGateway gateway{rules_with_admin("{listen: 127.0.0.1:9090, token: open-sesame-0123456789}")};
    for (const char* path : {"/healthz", "/readyz", "/dashboard/main.js"}) EXPECT_EQ(gateway.get(path).status, 200U);
    EXPECT_THAT(gateway.get("/").body, HasSubstr("Sign in"));
    EXPECT_EQ(gateway.get("/dashboard/../v1/limits").status, 404U);
}

TEST(AdminToken, AReloadReplacesIt) {
    OperatedGateway gateway{rules_with_admin("{listen: 127.0.0.1:9090, token: the-old-token-0123456789}")};
    gateway.rules_file = rules_with_admin("{listen: 127.0.0.1:9090, token: the-new-token-0123456789}");
    EXPECT_EQ(gateway.ask("POST", "/v1/reload", {{"Authorization", "Bearer the-old-token-0123456789"}}).status, 200U);
    expect_all_routes(gateway, 401, {{"Authorization", "Bearer the-old-token-0123456789"}});
    expect_all_routes(gateway, 200, {{"Authorization", "Bearer the-new-token-0123456789"}});
}

TEST(AdminWithoutToken, OnlyThisMachinesNamesAreServed) {
    OperatedGateway gateway{rules_with_admin("127.0.0.1:9090")};
    for (const char* host : {"127.0.0.1:9090", "LocalHost:8000", "localhost", "[::1]:9090", ""}) {
        expect_all_routes(gateway, 200, {}, host);
    }
    for (const char* host : {"other.example:9090", "localhost.other.example", "127.0.0.1.other.example:9090",
                             "localhost:9090@other.example", "192.0.2.1:9090", "0.0.0.0:9090"}) {
        expect_all_routes(gateway, 403, {}, host);
    }
}

TEST(AdminWithoutToken, PagesOfOtherOriginsCanNeitherReadNorChange) {
    OperatedGateway gateway{rules_with_admin("127.0.0.1:9090")};
    for (const char* origin : {"http://other.example", "http://127.0.0.1:8080", "http://localhost:9090", "null", ""}) {
        expect_all_routes(gateway, 403, {{"Origin", origin}});
    }
    for (const char* site : {"cross-site", "same-site"}) expect_all_routes(gateway, 403, {{"Sec-Fetch-Site", site}});
    EXPECT_EQ(gateway.last_reload().succeeded, 1U);
    expect_all_routes(gateway, 200, {{"Origin", "http://127.0.0.1:9090"}, {"Sec-Fetch-Site", "same-origin"}});
}

TEST(AdminWithoutToken, TheDashboardMayBeLinkedToButNotFramed) {
    OperatedGateway gateway{rules_with_admin("127.0.0.1:9090")};
    const AdminAnswer page =
        gateway.ask("GET", "/", {{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Dest", "document"}});
    EXPECT_EQ(page.status, 200U);
    EXPECT_THAT(page.header("Content-Security-Policy"), HasSubstr("default-src 'none'"));
    EXPECT_THAT(page.header("Content-Security-Policy"), HasSubstr("frame-ancestors 'none'"));
    EXPECT_EQ(gateway.ask("GET", "/", {{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Dest", "iframe"}}).status, 403U);
}

}  // namespace
}  // namespace headgate::test
