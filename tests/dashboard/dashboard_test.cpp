#include <gmock/gmock.h>

#include "support/browser.hpp"
#include "support/gateway_process.hpp"
#include "support/origin.hpp"

namespace headgate::test {
namespace {

constexpr const char* dashboard_limits = R"(
watch: false
clients: {user: "header:X-API-Key"}
limits:
  - {name: shops, per: "header:X-Shop", rate: 3/minute, missing: skip}
  - {name: users, per: user, rate: 2/minute, missing: skip}
  - {name: slots, per: server, concurrent: 1, queue: 10, wait: 60s}
)";

class Dashboard : public testing::Test {
protected:
    void start(const std::string& upstream, const std::string& admin = "127.0.0.1:0") {
        rules = "upstream: " + upstream + "\nadmin: " + admin + dashboard_limits;
        gateway.emplace(rules);
        browser.open(address());
    }
    [[nodiscard]] std::string address() const {
        return "http://127.0.0.1:" + std::to_string(gateway->admin_port()) + "/";
    }
    void send(const std::string& field, int count) {
        for (int i = 0; i < count; ++i) gateway->get("/", {field});
    }
    void tab_to(const std::string& selector) {
        const std::string has_focus = "document.activeElement.matches(" + nlohmann::json(selector).dump() + ")";
        for (int presses = 0; presses < 40 && browser.evaluate(has_focus) != true; ++presses) browser.press("Tab");
        ASSERT_EQ(browser.evaluate(has_focus), true) << selector << " is out of the keyboard's reach";
    }
    void TearDown() override {
        EXPECT_THAT(browser.complaints(), testing::IsEmpty());
        EXPECT_THAT(browser.requested_urls(), testing::Each(testing::StartsWith("http://127.0.0.1:")));
    }

    Origin origin;
    std::string rules;
    std::optional<GatewayProcess> gateway;
    Browser browser;
};

TEST_F(Dashboard, ShowsTheRulesAndLiveTrafficWithClientsAsTextAndSecretsMasked) {
    start(origin.url());
    ASSERT_TRUE(browser.shows("article .sentence", "3 requests"));
    send("X-Shop: <img/src=x>", 5);
    send("X-API-Key: sk-very-secret", 3);
    EXPECT_TRUE(browser.shows("article", "2 in all"));
    EXPECT_TRUE(browser.shows("#most-refused", "<img/src"));
    EXPECT_EQ(browser.evaluate("document.querySelectorAll('main img').length"), 0);
    for (const char* curve :
         {"#traffic-chart .curve.admitted", "#latency-chart .curve.median", "article .curve.refused"}) {
        const std::string top = "document.querySelector('" + std::string{curve} + "').getBBox()";
        EXPECT_TRUE(eventually([&] { return browser.evaluate(top + ".width > 0 && " + top + ".y < 1000") == true; }))
            << curve;
    }

    browser.click("[aria-label='Clients of users']");
    browser.click("#most-refused [data-id^='user='] button");
    EXPECT_TRUE(browser.shows("#key-result", "has 0 of 2 left"));
    EXPECT_EQ(browser.evaluate("document.documentElement.outerHTML.includes('very-secret')"), false);
    EXPECT_THAT(browser.requested_urls(), testing::Each(testing::StartsWith(address())));
}

TEST_F(Dashboard, AKeyIsLookedUpResetBannedAndFreedByKeyboardAlone) {
    start(origin.url());
    send("X-Shop: north", 3);
    ASSERT_TRUE(browser.shows("#key-fields input"));
    tab_to("#key-fields input");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#key-result.bad", "add the parameter"));
    browser.type("north");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#key-result", "has 0 of 3 left"));

    tab_to("#reset");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#key-result", "has 3 of 3 left"));
    tab_to("#ban");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#bans", "north"));
    EXPECT_EQ(gateway->get("/", {"X-Shop: north"}).status, 429U);

    tab_to("#bans button");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#ban-count", "none in force"));
    EXPECT_EQ(gateway->get("/", {"X-Shop: north"}).status, 200U);
}

TEST_F(Dashboard, AsksForTheTokenAndShowsAFailedReloadUntilItIsMended) {
    start(origin.url(), "{listen: 127.0.0.1:0, token: correct-horse-battery}");
    ASSERT_TRUE(browser.shows("#sign-in"));
    browser.type("wrong");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#sign-in-error", "did not accept"));
    browser.type("correct-horse-battery");
    browser.press("Enter");
    ASSERT_TRUE(browser.shows("article", "shops"));

    gateway->save_rules(rules + "  - {name: added, per: ip, rate: 5/fortnight}\n");
    browser.click("#reload");
    EXPECT_TRUE(browser.shows("#reload-errors", "fortnight"));
    gateway->save_rules(rules + "  - {name: added, per: ip, rate: 5/day}\n");
    browser.click("#reload");
    EXPECT_TRUE(browser.shows("article", "added"));
    EXPECT_TRUE(browser.shows("main:has(#reload-failure[hidden])"));

    gateway->stop();
    EXPECT_TRUE(browser.shows("#state", "No answer"));
}

TEST_F(Dashboard, ShowsAQueueAndFitsAPhoneInLightAndDark) {
    const Listener silent;
    browser.command("Emulation.setDeviceMetricsOverride",
                    {{"width", 360}, {"height", 740}, {"deviceScaleFactor", 2}, {"mobile", true}});
    start(silent.url());
    std::vector<Connection> clients;
    for (int i = 0; i < 4; ++i) clients.emplace_back(gateway->connect()).send(request_text("GET", "/"));
    gateway->admin("PUT", "/v1/limits/shops/key?ban=1h&header:X-Shop=" + std::string(60, 'w'));
    EXPECT_TRUE(browser.shows("article", "Current limit\n1 at once\nWaiting\n3\nMean wait"));
    EXPECT_TRUE(browser.shows("#bans", "shops"));
    EXPECT_EQ(browser.evaluate("document.documentElement.scrollWidth"), 360);

    const auto brightness = [this](const char* scheme) {
        const nlohmann::json feature{{"name", "prefers-color-scheme"}, {"value", scheme}};
        browser.command("Emulation.setEmulatedMedia", {{"features", nlohmann::json::array({feature})}});
        return browser.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))").get<int>();
    };
    EXPECT_GT(brightness("light"), 200);
    EXPECT_LT(brightness("dark"), 50);
}

TEST_F(Dashboard, APageOfAnotherOriginCanNeitherReadNorChangeAnything) {
    const Origin site{[](const Message&) { return reply_text(200, "<p>elsewhere", {"Content-Type: text/html"}); }};
    start(origin.url());
    browser.open(site.url());
    ASSERT_TRUE(browser.shows("p", "elsewhere"));
    const auto attempt = [&](const std::string& route, const std::string& options) {
        return browser.evaluate("fetch('" + address() + route + "', " + options + ").then((r) => r.text(), () => '')");
    };
    EXPECT_EQ(attempt("v1/limits", "{}"), "");
    attempt("v1/reload", "{method: 'POST', mode: 'no-cors'}");
    attempt("v1/limits/shops/key?header:X-Shop=north&ban=1h", "{method: 'PUT'}");
    EXPECT_EQ(occurrences(gateway->log(), "rules reloaded"), 0U);
    EXPECT_EQ(gateway->get("/", {"X-Shop: north"}).status, 200U);
}

}  // namespace
}  // namespace headgate::test
