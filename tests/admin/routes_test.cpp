#include <gmock/gmock.h>

#include "admin/admin_fixture.hpp"

namespace headgate::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

constexpr const char* shop_rules = R"(
admin: 127.0.0.1:9090
clients: {user: "header:X-API-Key"}
limits:
  - {name: calls, per: user, rate: 3/minute}
  - {name: pairs, per: [ip, "header:X-Shop"], rate: 50/minute, missing: skip}
  - {name: trial, per: global, rate: 1/minute, mode: dry_run}
  - {name: slots, per: server, concurrent: 4, queue: 10}
)";

class AdminRoutes : public testing::Test {
protected:
    OperatedGateway gateway{shop_rules};
    const OperatedGateway::Headers alice{{"X-API-Key", "sk-alice-secret"}};
    const OperatedGateway::Headers bob{{"X-API-Key", "sk-bob-secret"}};
    const std::string alices_key = "/v1/limits/calls/key?user=sk-alice-secret";
};

TEST_F(AdminRoutes, ReadinessFailsWhileHealthHolds) {
    EXPECT_EQ(gateway.get("/readyz").status, 200U);
    gateway.ready = false;
    EXPECT_EQ(gateway.get("/readyz").status, 503U);
    EXPECT_EQ(gateway.get("/healthz").status, 200U);
}

TEST_F(AdminRoutes, LimitsAreListedInWordsWithTheirTotals) {
    gateway.send(alice, 5);
    const json limits = gateway.get("/v1/limits").json().at("limits");
    ASSERT_EQ(limits.size(), 4U);
    EXPECT_EQ(limits[0]["name"], "calls");
    EXPECT_EQ(limits[0]["description"], gateway.config()->sentences[0]);
    EXPECT_EQ(limits[0]["allowed"], 3);
    EXPECT_EQ(limits[0]["limited"], 2);
    EXPECT_EQ(limits[1]["per"].size(), 2U);
    EXPECT_EQ(limits[2]["dry_run"], 4);
    EXPECT_EQ(limits[3]["slots"], 4);
    EXPECT_EQ(limits[3]["queue"]["depth"], 0);
    EXPECT_EQ(gateway.get("/v1/status").json()["requests"]["limited"], 2);
}

TEST_F(AdminRoutes, LookingUpAKeySpendsNothing) {
    EXPECT_EQ(gateway.get(alices_key).json()["remaining"], 3);
    gateway.send(alice, 2);
    gateway.loop.advance(10500ms);
    const json reading = gateway.get(alices_key).json();
    EXPECT_EQ(reading["limit"], 3);
    EXPECT_EQ(reading["remaining"], 1);
    EXPECT_EQ(reading["reset"], 50);
    EXPECT_EQ(gateway.send(alice, 2), 1);
}

TEST_F(AdminRoutes, AKeyOfSeveralAttributesTakesAParameterForEach) {
    gateway.send({{"X-Shop", "north & south"}}, 2);
    EXPECT_EQ(gateway.get("/v1/limits/pairs/key?header%3AX-Shop=north+%26+south&ip=192.0.2.1").json()["remaining"], 48);
    EXPECT_EQ(gateway.get("/v1/limits/trial/key").json()["remaining"], 0);
}

TEST_F(AdminRoutes, ResetFreesOneKeyAlone) {
    gateway.send(alice, 3);
    gateway.send(bob, 3);
    EXPECT_EQ(gateway.ask("DELETE", alices_key).json()["remaining"], 3);
    EXPECT_EQ(gateway.send(alice), 1);
    EXPECT_EQ(gateway.send(bob), 0);
}

TEST_F(AdminRoutes, ABanIsListedUntilItEndsOrIsLifted) {
    EXPECT_EQ(gateway.ask("PUT", alices_key + "&ban=1h").json()["banned_for"], 3600);
    gateway.ask("PUT", "/v1/limits/calls/key?user=sk-bob-secret&ban=90s");
    EXPECT_EQ(gateway.send(alice) + gateway.send(bob), 0);

    const json longest = gateway.get("/v1/bans?max=1").json();
    EXPECT_EQ(longest["total"], 2);
    ASSERT_EQ(longest["bans"].size(), 1U);
    EXPECT_EQ(longest["bans"][0]["limit"], "calls");
    EXPECT_EQ(longest["bans"][0]["until"], "2024-01-01T01:00:00Z");
    EXPECT_THAT(gateway.get("/v1/bans").body, Not(HasSubstr("secret")));

    gateway.loop.advance(90s);
    gateway.ask("DELETE", alices_key);
    EXPECT_EQ(gateway.get("/v1/bans").json()["bans"], json::array());
    EXPECT_EQ(gateway.send(alice) + gateway.send(bob), 2);
}

TEST_F(AdminRoutes, LiftingABanLeavesWhatWasSpentAndEveryOtherBan) {
    gateway.send(alice, 2);
    gateway.ask("PUT", alices_key + "&ban=1h");
    gateway.ask("PUT", "/v1/limits/calls/key?user=sk-bob-secret&ban=1h");
    const std::string alices_ban = "/v1/limits/calls/ban?user=sk-alice-secret";
    EXPECT_EQ(gateway.ask("DELETE", alices_ban).json()["changed"], true);
    EXPECT_EQ(gateway.ask("DELETE", alices_ban).json()["note"], "this key was not banned");
    EXPECT_EQ(gateway.send(alice, 3), 1);
    EXPECT_EQ(gateway.send(bob), 0);
    EXPECT_THAT(gateway.messages.text(),
                testing::AllOf(HasSubstr("lifted the ban on user="), Not(HasSubstr("secret"))));
}

TEST_F(AdminRoutes, TheHistoryHoldsTheLastHourByLimit) {
    gateway.keep_history();
    gateway.send(alice, 5);
    gateway.loop.advance(20s);
    const json samples = gateway.get("/v1/history").json()["samples"];
    ASSERT_EQ(samples.size(), 2U);
    EXPECT_EQ(samples[0]["admitted"], 3);
    EXPECT_EQ(samples[0]["refused"], 2);
    EXPECT_THAT(samples[0]["limits"], testing::Contains(json{{"name", "calls"}, {"admitted", 3}, {"refused", 2}}));
    EXPECT_EQ(samples[1]["admitted"], 0);
    gateway.loop.advance(1h);
    EXPECT_EQ(gateway.get("/v1/history").json()["samples"].size(), 360U);
}

TEST_F(AdminRoutes, TopListsMaskSecretsWithWhatFindsTheCounterAgain) {
    gateway.send(alice, 5);
    gateway.send(bob, 2);
    const AdminAnswer top = gateway.get("/v1/limits/calls/top");
    EXPECT_THAT(top.body, Not(HasSubstr("secret")));
    const std::string key = top.json()["busiest"][0]["key"];
    EXPECT_EQ(top.json()["busiest"][0]["count"], 5);
    EXPECT_EQ(top.json()["most_refused"], json::array({{{"key", key}, {"count", 2}}}));
    EXPECT_EQ(gateway.get("/v1/limits/calls/key?" + key).json()["remaining"], 0);
    EXPECT_EQ(gateway.get("/v1/limits/calls/key?key=" + key).json()["remaining"], 0);
}

TEST_F(AdminRoutes, AFailedReloadGivesItsErrorsAndKeepsTheRules) {
    gateway.rules_file += "  - {name: broken, per: ip, rate: 5/fortnight}\n";
    const AdminAnswer answer = gateway.ask("POST", "/v1/reload");
    EXPECT_EQ(answer.status, 422U);
    EXPECT_THAT(answer.json()["errors"][0].get<std::string>(), HasSubstr("rules.yaml:10:"));
    EXPECT_EQ(gateway.get("/v1/limits").json()["limits"].size(), 4U);
    EXPECT_EQ(gateway.get("/v1/status").json()["last_reload"], answer.json());
    EXPECT_THAT(gateway.get("/metrics").body, HasSubstr("\nheadgate_last_reload_successful 0\n"));
}

TEST_F(AdminRoutes, AMistakeIsNamedAndChangesNothing) {
    const auto expect = [&](const char* method, const std::string& target, unsigned status, const char* cause) {
        const AdminAnswer answer = gateway.ask(method, target);
        EXPECT_EQ(answer.status, status) << method << ' ' << target;
        EXPECT_THAT(answer.detail(), HasSubstr(cause));
    };
    expect("GET", "/v2/limits", 404, "no such route");
    expect("GET", "/v1/limits/calls/keys", 404, "no such route");
    expect("GET", "/v1/limits/%FF%zz/top", 404, "no limit is named");
    expect("GET", "/v1/reload", 405, "POST");
    expect("POST", alices_key, 405, "DELETE");
    expect("GET", "/v1/limits/calls/key?usr=alice", 400, "`user`");
    expect("GET", "/v1/limits/pairs/key?ip=nowhere&header:X-Shop=a", 400, "address");
    expect("DELETE", alices_key + "&user=bob", 400, "twice");
    expect("GET", alices_key + "&ban=1h", 400, "PUT");
    expect("PUT", alices_key, 400, "ban=1h");
    expect("PUT", alices_key + "&ban=0s", 400, "ban=1h");
    expect("PUT", alices_key + "&ban=60", 400, "unit");
    expect("GET", "/v1/bans?max=all", 400, "max");
    EXPECT_EQ(gateway.ask("PUT", "/v1/bans").header("Allow"), "GET, HEAD");
    EXPECT_EQ(gateway.send(alice), 1);
}

}  // namespace
}  // namespace headgate::test
