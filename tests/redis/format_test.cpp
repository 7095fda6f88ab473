#include <gmock/gmock.h>

#include <random>
#include <tuple>

#include "redis/key_names.hpp"
#include "redis/node.hpp"

namespace headgate::test {
namespace {

class RedisFormats : public testing::Test {
protected:
    // As the heartbeat of release 0.1 does, but for good.
    void announce_old_node(const std::string& prefix = "headgate") const {
        redis.cli({"ZADD", prefix + ":{0}:nodes", "9000000000000", "1:0123456789abcdef:2"});
    }
    [[nodiscard]] static std::string name_of(const char* key, const std::string& limit = "limit") {
        return "headgate:{" + std::string{KeyDigest::of(key).text()} + "}:" + limit + ":user";
    }

    RedisProcess redis;
    RedisSettings settings = settings_for(redis);
};

TEST_F(RedisFormats, FormatOneIsWrittenWhileAnOldNodeRunsAndCountsAndBansCarryOverBothWays) {
    announce_old_node();
    Node node{settings, {Limit{Algorithm::sliding_window, 9, 1h}}};
    EXPECT_EQ(node.send(2), 2);
    EXPECT_TRUE(node.ban("ada", 1min));
    EXPECT_EQ(redis.cli({"HGET", name_of("ada"), "format"}), "1");
    node.await_log("writing format 1");

    redis.cli({"DEL", "headgate:{0}:nodes"});
    node.await_metric("headgate_redis_format", 2);
    EXPECT_FALSE(node.passes());
    node.advance(5min);
    EXPECT_EQ(node.outcome().remaining, 6);
    EXPECT_EQ(redis.cli({"TYPE", name_of("ada")}), "string");

    announce_old_node();
    node.await_metric("headgate_redis_format", 1);
    EXPECT_EQ(node.outcome().remaining, 5);
    EXPECT_EQ(redis.cli({"HGET", name_of("ada"), "format"}), "1");
    EXPECT_GT(std::stoll(redis.cli({"TTL", name_of("ada")})), 0);
    node.advance(57min);
    EXPECT_EQ(node.look_up().remaining, 7);
}

TEST_F(RedisFormats, AnAclThatWasWrittenForFormatOneKeepsWorking) {
    redis.cli({"ACL", "SETUSER", "gateway", "on", ">pw", "~headgate:*", "+@scripting", "+@hash", "+@sortedset", "+time",
               "+del", "+pexpire"});
    settings.user = "gateway";
    settings.password = "pw";
    Node node{settings, {Limit{Algorithm::sliding_window, 3, 1h}}};
    EXPECT_EQ(node.send(5), 3);
    EXPECT_EQ(node.metric("headgate_redis_format"), 1);
    EXPECT_EQ(node.metric("headgate_redis_fallbacks_total"), 0);
}

TEST_F(RedisFormats, ABusyKeyTakesAByteForEachSubWindow) {
    Node node{settings, {Limit{Algorithm::sliding_window, 1000, 1min}}};
    for (int second = 0; second < 90; ++second, node.advance(1s)) EXPECT_EQ(node.send(2), 2);
    EXPECT_LE(std::stoi(redis.cli({"STRLEN", name_of("ada")})), 38 + 60);
}

// Format 1 takes no shortcuts, so this also holds shortcuts.lua to meters.lua.
TEST_F(RedisFormats, BothFormatsDecideAlike) {
    announce_old_node("old");
    RedisSettings old_settings = settings;
    old_settings.prefix = "old";
    const LimitSpecs limits{
        Limit{Algorithm::sliding_window, 700, 10s}.named("window"),
        Limit{Algorithm::sliding_log, 900, 7s}.named("log").also(300, 2s),
        Limit{Algorithm::sliding_window, 800, 9s}.named("usd").with(&LimitSpec::unit, Unit::dollars),
        Limit{Algorithm::fixed_window, 500, 5s}.named("fixed"),
        Limit{Algorithm::token_bucket, 170, 3s}.named("token").also(500, 3s),
        Limit{Algorithm::token_bucket, 300, 3s}.named("banning").with(&LimitSpec::ban, 1s)};
    Node old{old_settings, limits};
    Node current{settings, limits};
    const auto figures = [](const Outcome& each) {
        return std::tuple{each.allowed, each.remaining, each.reset, each.retry_after};
    };
    std::mt19937 random{3};
    for (int step = 0; step < 1500; ++step) {
        const Duration pause = std::chrono::microseconds{random() % (step % 50 == 0 ? 9'000'000 : 300'000)};
        Request request{.cost = static_cast<Units>(1 + random() % (step % 3 == 0 ? 200 : 5)),
                        .plan = step > 1200 ? random() % 2 : 0};
        for (LimitIndex i = 0; i < limits.size(); ++i) {
            if (random() % 3 == 0) request.limits.push_back(i);
        }
        if (request.plan == 1) request.limits = {1, 4};
        old.advance(pause);
        current.advance(pause);
        const auto expected = old.hold(request);
        const auto actual = current.hold(request);
        ASSERT_EQ(actual->verdict().result, expected->verdict().result) << step;
        for (std::size_t i = 0; i < expected->verdict().outcomes.size(); ++i) {
            ASSERT_EQ(figures(actual->outcome(i)), figures(expected->outcome(i))) << step << ' ' << i;
        }
        if (step % 7 != 0) continue;
        expected->ticket().settle(0, step % 20, old.now());
        actual->ticket().settle(0, step % 20, current.now());
    }
    EXPECT_EQ(old.metric("headgate_redis_format"), 1);
    EXPECT_EQ(old.metric("headgate_redis_fallbacks_total") + current.metric("headgate_redis_fallbacks_total"), 0);
}

}  // namespace
}  // namespace headgate::test
