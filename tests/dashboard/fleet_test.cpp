#include "dashboard/dashboard_fixture.hpp"
#include "support/postgres_process.hpp"
#include "support/redis_process.hpp"

namespace headgate::test {
namespace {

TEST_F(Dashboard, InAFleetAKeyIsMadeRaisedBilledAndRevoked) {
    const RedisProcess redis;
    std::optional<PostgresProcess> postgres{std::in_place};
    rules = "admin: 127.0.0.1:0\nworkers: 1\nupstream: " + origin.url() + "\ndatabase: " + postgres->url() +
            "\nstore: {redis: {url: '" + redis.url() + R"(', timeout: 10s}}
clients: {user: bearer, managed_keys: true}
limits:
  - {name: calls, per: user, rate: {default: 2/month, pro: 9/month}, missing: reject, usage: true}
)";
    const GatewayProcess second{rules};
    const GatewayProcess third{rules};
    gateway.emplace(rules);
    browser.open(address());
    EXPECT_TRUE(browser.shows("#scope", "on this node only"));

    browser.click("#new-key");
    ASSERT_TRUE(browser.shows("#dialog [name=user]:focus"));
    browser.type("Zoë & Co");
    browser.press("Enter");
    ASSERT_TRUE(browser.shows("#dialog", "The key works"));
    const std::string key = browser.evaluate("document.querySelector('#dialog [name=key]').value");
    browser.click("#confirm");
    const auto status_at = [&key](const GatewayProcess& node) {
        return node.get("/", {"Authorization: Bearer " + key}).status;
    };
    ASSERT_TRUE(eventually([&] { return status_at(second) == 200; }));
    ASSERT_TRUE(eventually([&] { return status_at(third) == 200; }));
    ASSERT_EQ(status_at(third), 429U);

    browser.click("#search");
    browser.type(key);
    browser.press("Enter");
    EXPECT_TRUE(browser.shows("#client-name", "Zoë & Co"));
    EXPECT_TRUE(browser.shows("#client-answer", "Refused by calls"));
    const std::string all_shown = "location.href + document.body.outerHTML + document.getElementById('search').value";
    EXPECT_THAT(browser.evaluate(all_shown).get<std::string>(), testing::Not(testing::HasSubstr(key)));

    browser.click("#counters .raise");
    browser.click("#confirm");
    EXPECT_TRUE(browser.shows("#counters", "2 of 4 left"));
    EXPECT_TRUE(browser.shows("#client-overrides", "4/month, until"));
    EXPECT_TRUE(eventually([&] { return status_at(second) == 200; }));

    ASSERT_TRUE(eventually([&] {
        return gateway->admin("GET", "/v1/limits/calls/usage").body.find(R"("units":3)") != std::string::npos;
    }));
    browser.evaluate("document.querySelector('#client-usage select').dispatchEvent(new Event('change'))");
    EXPECT_TRUE(browser.shows("#client-usage", "3 served"));
    const TempFolder downloads;
    browser.command("Page.setDownloadBehavior", {{"behavior", "allow"}, {"downloadPath", downloads.path().string()}});
    browser.click("#client-usage .title button");
    EXPECT_TRUE(eventually([&] {
        const std::filesystem::directory_iterator file{downloads.path()};
        return file != end(file) && file->path().extension() == ".csv" &&
               read_file(file->path()).find("user=Zoë%20&%20Co,") != std::string::npos;
    }));

    browser.click("#client-keys .buttons button");
    ASSERT_TRUE(browser.shows("#dialog", "cannot be undone"));
    browser.click("#confirm");
    EXPECT_TRUE(eventually([&] { return status_at(third) == 401; }));

    for (const GatewayProcess* node : {&second, &third}) node->admin("GET", "/v1/limits/calls/usage");
    postgres.reset();
    EXPECT_TRUE(browser.shows("#state.bad", "Database away"));
}

}  // namespace
}  // namespace headgate::test
