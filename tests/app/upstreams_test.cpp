#include <set>

#include "app/stopped_clock_gateway.hpp"
#include "support/origin.hpp"

namespace headgate::test {
namespace {

using namespace std::chrono_literals;

Origin::Answer says(const std::string& name) {
    return [name](const Message&) { return reply_text(200, name); };
}

std::string server_with(const std::vector<std::string>& urls, const std::string& more = "") {
    std::string listed;
    for (const std::string& url : urls) listed += "'" + url + "', ";
    return "servers: [{name: api, upstream: [" + listed + "], " + more + "}]\n";
}

std::multiset<std::string> answers_to(int requests, const StoppedClockGateway& gateway) {
    std::multiset<std::string> answers;
    Connection client = gateway.connect();
    for (int i = 0; i < requests; ++i) answers.insert(client.request("POST", "/", {}, "body").body);
    return answers;
}

TEST(Upstreams, OneThatRefusesIsPassedOverForAWhileAndNoRequestFails) {
    const Origin a{says("a")};
    const std::uint16_t port = free_port();
    StoppedClockGateway gateway{server_with({a.url(), "http://127.0.0.1:" + std::to_string(port)})};
    EXPECT_EQ(answers_to(6, gateway).count("a"), 6);
    const Origin b{says("b"), "127.0.0.1", port};
    EXPECT_EQ(answers_to(6, gateway).count("a"), 6);
    gateway.advance(5s);
    EXPECT_EQ(answers_to(6, gateway).count("b"), 3);
    EXPECT_EQ(b.connection_count(), 1);
}

TEST(Upstreams, WithNoneReachableItIs502AndNothingIsCharged) {
    const std::uint16_t port = free_port();
    StoppedClockGateway gateway{"limits: [{name: one, per: ip, rate: 1/hour}]\nupstream: http://127.0.0.1:" +
                                std::to_string(port)};
    EXPECT_EQ(gateway.connect().get("/").status, 502);
    const Origin back{{}, "127.0.0.1", port};
    EXPECT_EQ(gateway.connect().get("/").status, 200);
    EXPECT_EQ(gateway.connect().get("/").status, 429);
}

TEST(Upstreams, AnIdleConnectionIsGivenUpBeforeTheUpstreamWouldCloseIt) {
    for (const auto& [timeouts, field] : {std::pair{"", "Keep-Alive: timeout=5"}, {"timeouts: {pool: 4s}\n", "A: b"}}) {
        const Origin origin{[line = field](const Message&) { return reply_text(200, "", {line}); }};
        StoppedClockGateway gateway{timeouts + ("upstream: " + origin.url())};
        Connection client = gateway.connect();
        for (const auto& [idle, connections] : {std::pair{0ms, 1U}, {3999ms, 1U}, {4000ms, 2U}}) {
            gateway.advance(idle);
            EXPECT_EQ(client.request("POST", "/").status, 200);
            EXPECT_EQ(origin.connection_count(), connections);
        }
    }
}

TEST(Upstreams, TrafficFollowsANameThatAppearsAndThenMoves) {
    const Origin first{says("first"), "127.0.0.2", free_port()};
    const Origin second{says("second"), "127.0.0.3", first.port()};
    StoppedClockGateway gateway{"upstream: http://api.test:" + std::to_string(first.port())};
    EXPECT_EQ(gateway.connect().get("/").status, 502);
    for (const auto& [address, answer] : {std::pair{"127.0.0.2", "first"}, {"127.0.0.3", "second"}}) {
        gateway.move_name("api.test", address);
        gateway.advance(10s);
        EXPECT_TRUE(eventually([&gateway, expected = answer] { return gateway.connect().get("/").body == expected; }));
    }
}

TEST(Upstreams, HealthChecksTakeOneOutAndBringItBack) {
    std::atomic<bool> well = false;
    const Origin a{says("a")};
    const Origin b{[&well](const Message& request) {
        return reply_text(well || request.line != "GET /health HTTP/1.1" ? 200 : 503, "b");
    }};
    StoppedClockGateway gateway{server_with({a.url(), b.url()}, "health: {path: /health, every: 2s}")};
    const auto comes_to = [&gateway](std::size_t share) {
        return eventually([&] {
            gateway.advance(100ms);
            return answers_to(4, gateway).count("b") == share;
        });
    };
    EXPECT_TRUE(comes_to(0));
    well = true;
    EXPECT_TRUE(comes_to(2));
    well = false;
    EXPECT_TRUE(comes_to(0));
}

TEST(Upstreams, LeastBusyAvoidsTheOneThatIsStuck) {
    Listener stuck;
    const Origin quick{says("quick")};
    StoppedClockGateway gateway{server_with({stuck.url(), quick.url()}, "balance: least_busy")};
    Connection unlucky = gateway.connect();
    unlucky.send(request_text("GET", "/"));
    const Connection held = stuck.accept();
    EXPECT_EQ(answers_to(6, gateway).count("quick"), 6);
}

TEST(Upstreams, LosingAStickyOneMovesOnlyItsOwnUsers) {
    const Origin a{says("a")};
    const Origin b{says("b")};
    std::optional<Origin> c{std::in_place, says("c"), "127.0.0.1", free_port()};
    StoppedClockGateway gateway{server_with({a.url(), b.url(), c->url()}, "balance: 'sticky:header:Session'")};
    Connection client = gateway.connect();
    const auto home_of = [&client](int user) { return client.get("/", {"Session: " + std::to_string(user)}).body; };
    std::vector<std::string> homes;
    for (int user = 0; user < 300; ++user) homes.push_back(home_of(user));
    for (const char* name : {"a", "b", "c"}) EXPECT_NEAR(std::count(homes.begin(), homes.end(), name), 100, 50);
    c.reset();
    for (int user = 0; user < 300; ++user) {
        const std::string now = home_of(user);
        EXPECT_TRUE(homes[user] == "c" ? now == "a" || now == "b" : now == homes[user]) << user;
    }
}

}  // namespace
}  // namespace headgate::test
