#include "dashboard/dashboard_fixture.hpp"

namespace headgate::test {
namespace {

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
    EXPECT_TRUE(browser.shows("#counters", "0 of 2 left"));
    EXPECT_EQ(browser.evaluate("document.documentElement.outerHTML.includes('very-secret')"), false);
    EXPECT_THAT(browser.requested_urls(), testing::Each(testing::StartsWith(address())));
}

TEST_F(Dashboard, AClientIsFoundResetBannedAndFreedByKeyboardAlone) {
    start(origin.url());
    send("X-Shop: far north", 3);
    ASSERT_TRUE(browser.shows("#search"));
    tab_to("#search");
    browser.type("far north");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#client-answer", "Refused by shops"));
    EXPECT_TRUE(browser.shows("#counters", "=far north"));

    tab_to("#counters .reset");
    browser.press("Enter");
    ASSERT_TRUE(browser.shows("#dialog", "cannot be undone"));
    EXPECT_EQ(gateway->get("/", {"X-Shop: far north"}).status, 429U);
    tab_to("#confirm");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#counters", "3 of 3 left"));
    send("X-Shop: far north", 1);
    EXPECT_TRUE(browser.shows("#counters", "2 of 3 left"));
    EXPECT_TRUE(browser.shows("#counters .reset:focus"));

    tab_to("#counters .ban");
    browser.press("Enter");
    ASSERT_TRUE(browser.shows("#dialog input:focus"));
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#bans", "far north"));
    EXPECT_EQ(gateway->get("/", {"X-Shop: far north"}).status, 429U);
    ASSERT_TRUE(browser.shows("#counters .ban:focus", "Lift ban"));
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#ban-count", "none in force"));
    EXPECT_TRUE(browser.shows("#counters", "2 of 3 left"));
}

TEST_F(Dashboard, NamesTheLimitThatRefusedARequestLargerThanWhatIsLeft) {
    gateway.emplace("admin: 127.0.0.1:0\nupstream: " + origin.url() + R"(
limits:
  - {name: points, per: ip, rate: 10/month, cost: 7}
  - {name: capacity, per: server, rate: 99/hour}
)");
    send("Accept: */*", 3);
    browser.open(address() + "#127.0.0.1");
    EXPECT_TRUE(browser.shows("#client-answer", "points refused 2"));
    EXPECT_TRUE(browser.shows("#counters li:only-child", "3 of 10 left"));
}

TEST_F(Dashboard, ALateAnswerAboutOneClientNeverTakesThePlaceOfAnother) {
    start(origin.url());
    send("X-Shop: north", 1);
    send("X-Shop: south", 1);
    browser.click("#search");
    browser.type("north");
    browser.press("Enter");
    ASSERT_TRUE(browser.shows("#client-name", "north"));
    // From here on, each look-up waits until it is let go.
    browser.evaluate(R"({
        const fetchNow = fetch;
        window.held = {};
        window.fetch = (url, options) => !String(url).includes('v1/clients') ? fetchNow(url, options) :
            new Promise((resolve) => held[url.match(/north|south/)] = () => resolve(fetchNow(url, options)));
    })");
    const auto let_go = [this](const std::string& shop) {
        browser.evaluate("held." + shop + "(); delete held." + shop);
    };
    const auto is_held = [this](const std::string& shop) {
        return eventually([&] { return browser.evaluate("'" + shop + "' in held") == true; });
    };
    browser.evaluate("document.dispatchEvent(new CustomEvent('open-client', {detail: 'south'}))");
    ASSERT_TRUE(is_held("south") && is_held("north"));
    let_go("south");
    ASSERT_TRUE(browser.shows("#client-name", "south"));
    let_go("north");
    ASSERT_TRUE(is_held("south"));
    EXPECT_TRUE(browser.shows("#client-name", "south"));
}

TEST_F(Dashboard, BansAreSearchedAndASecondClickLiftsNoOther) {
    start(origin.url());
    for (const std::string shop : {"north&ban=3h", "north-east&ban=2h", "south&ban=1h"}) {
        gateway->admin("PUT", "/v1/limits/shops/key?header:X-Shop=" + shop);
    }
    browser.click("#ban-search");
    browser.type("NORTH");
    ASSERT_TRUE(browser.shows("#ban-count", "2 found"));
    browser.click("#bans .buttons button");
    ASSERT_TRUE(browser.shows("#ban-count", "1 found"));
    // The row under the pointer has stayed, so this lands on it again.
    browser.click("#bans .buttons button");
    EXPECT_TRUE(browser.shows("#bans .gone", "north"));
    EXPECT_EQ(gateway->get("/", {"X-Shop: north"}).status, 200U);
    EXPECT_EQ(gateway->get("/", {"X-Shop: north-east"}).status, 429U);
}

TEST_F(Dashboard, ShowsTheRefusingLimitFirstAndTheFailuresOfKeysAndUpstreams) {
    rules = "admin: 127.0.0.1:0\nupstream: http://127.0.0.1:" + std::to_string(free_port()) +
            "\nclients: {user: bearer}\nlimits:\n  - {name: users, per: user, rate: 99/hour, missing: reject}\n";
    for (int i = 2; i <= 40; ++i) {
        const std::string number = std::to_string(i);
        rules += "  - {name: route" + number + ", per: ip, rate: 0/hour, match: {path: /" + number + "}}\n";
    }
    gateway.emplace(rules);
    // All of this is before the page opens.
    ASSERT_EQ(gateway->get("/35", {"Authorization: Bearer a"}).status, 429U);
    ASSERT_EQ(gateway->get("/").status, 401U);
    browser.open(address());
    EXPECT_TRUE(browser.shows("#limits article:first-child", "route35"));
    EXPECT_TRUE(browser.shows("#rejections", "1 × 401"));
    ASSERT_EQ(gateway->get("/", {"Authorization: Bearer a"}).status, 502U);
    EXPECT_TRUE(browser.shows("#state.bad", "Upstream"));

    browser.click("#search");
    browser.type("127.0.0.1");
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#client-answer", "route35"));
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
    browser.click("#confirm");
    EXPECT_TRUE(browser.shows("#reload-errors", "fortnight"));
    gateway->save_rules(rules + "  - {name: added, per: ip, rate: 5/day}\n");
    browser.click("#reload");
    browser.click("#confirm");
    EXPECT_TRUE(browser.shows("article", "added"));
    EXPECT_TRUE(browser.shows("body:has(#reload-failure[hidden])"));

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
