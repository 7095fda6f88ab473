#include "replay/suggest.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "replay/logs.hpp"
#include "replay/text_report.hpp"

namespace headgate::test {
namespace {

using testing::HasSubstr;

// Checks the suggestion as a user would: by loading it and replaying the log.
void expect_sound_suggestion(const std::vector<std::string>& paths, unsigned basis_points) {
    const std::string rules = suggest_rules(paths, basis_points).rules;
    SCOPED_TRACE(rules);
    const LoadResult loaded = parse_config(rules, "suggested.yaml");
    ASSERT_TRUE(loaded.config);
    const Summary summary = replay_logs(*loaded.config, paths);
    ASSERT_EQ(summary.limits.size(), 2U);
    std::set<std::string> refused;
    for (const LimitSummary& limit : summary.limits) {
        EXPECT_GT(limit.limited, 0U);
        EXPECT_THAT(rules, HasSubstr("This limit would have refused " + grouped(limit.limited, "request")));
        for (const RefusedClient& client : limit.clients.worst_hit(100'000)) refused.insert(client.key);
    }
    EXPECT_LE(refused.size() * 10'000, summary.limits[0].clients.clients() * basis_points);
    EXPECT_THAT(rules, HasSubstr("from " + grouped(refused.size(), "client") + " ("));
}

std::string in_time_order(const std::multimap<double, std::string>& visits) {
    std::string log;
    for (const auto& [time, members] : visits) log += line_at(time, members);
    return log;
}

std::string from_client(int number) {
    return fmt::format(R"("ip": "10.0.{}.{}")", number / 256, number % 256);
}

TEST(Suggest, BothLimitsRefuseSomeAndTogetherNoMoreThanAsked) {
    for (unsigned seed = 1; seed <= 6; ++seed) {
        std::mt19937 random{seed};
        std::multimap<double, std::string> visits;
        for (int client = 0; client < 300; ++client) {
            // A few clients send much; some of them in bursts, some steadily.
            const double gap = std::uniform_real_distribution{0.02, 3.0}(random);
            double time = static_cast<double>(random() % 3000);
            for (int count = 2 + 1000 / (client + 2); count > 0; --count) {
                visits.emplace(time += std::exponential_distribution{1 / gap}(random), from_client(client));
            }
        }
        const Logs logs{{in_time_order(visits)}};
        for (const unsigned basis_points : {100, 500}) expect_sound_suggestion(logs.paths, basis_points);
    }
}

TEST(Suggest, OneBotAmongAHundredIsAllThatIsRefused) {
    std::multimap<double, std::string> visits;
    for (int client = 1; client < 100; ++client) {
        for (int i = 0; i < 12; ++i) visits.emplace(client + i * 5, "\"user\": \"u" + std::to_string(client) + '"');
    }
    for (int i = 0; i < 2000; ++i) visits.emplace(i / 10.0, R"("user": "bot")");
    const Logs logs{{in_time_order(visits)}};
    expect_sound_suggestion(logs.paths, 100);
    EXPECT_THAT(suggest_rules(logs.paths, 100).rules, HasSubstr("per: user"));
}

TEST(Suggest, WithTooFewClientsItRefusesNobodyAndSaysSo) {
    const Logs logs{{line_at(0) + line_at(0) + line_at(5)}};
    const std::string rules = suggest_rules(logs.paths, 100).rules;
    EXPECT_THAT(rules, testing::AllOf(HasSubstr("less than one client"), HasSubstr("rate: 2/second"),
                                      HasSubstr("rate: 3/minute")));
    EXPECT_EQ(replay_logs(rules_to_replay(rules), logs.paths).limited, 0U);
}

TEST(Suggest, FitsARealLog) {
    const auto path = outside_data("logs/apache-combined.log.gz");
    if (!path) GTEST_SKIP() << "the sample log is not here";
    for (const unsigned basis_points : {10, 100, 1000}) expect_sound_suggestion({*path}, basis_points);
}

}  // namespace
}  // namespace headgate::test
