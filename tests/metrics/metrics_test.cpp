#include "metrics/metrics.hpp"

#include <gmock/gmock.h>

#include <thread>

#include "metrics/exposition.hpp"
#include "support/manual_executor.hpp"

namespace headgate {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Instant recording_time = test::ManualExecutor::start;
constexpr Outcome has_room{};
constexpr Outcome has_no_room{.allowed = false};

class Recording : public testing::Test {
protected:
    void configure(LimitSpecs limits, const std::vector<std::string>& servers = {"api"}) {
        Settings settings;
        for (const std::string& name : servers) settings.servers.push_back({.name = name});
        metrics.configure(std::make_shared<LimitSpecs>(std::move(limits)), settings);
    }
    // One charge for each of the first limits.
    static void record(Recorder& recorder, const Verdict& verdict, const std::string& key = "user=ada") {
        const Quota quota;
        Charges charges;
        for (LimitIndex i = 0; i < std::max<std::size_t>(verdict.outcomes.size(), 1); ++i) {
            charges.add(i, quota).key = key;
        }
        recorder.on_verdict(charges, verdict, recording_time);
    }
    [[nodiscard]] std::string exposed() const {
        Exposition exposition;
        metrics.report(exposition);
        return exposition.text();
    }

    Metrics metrics;
};

TEST_F(Recording, TheGatewaysOwnErrorsAreNotCountedAsAdmitted) {
    configure({{.name = "wrong-keys"}});
    const auto recorder = metrics.open();
    const Quota quota;
    Charges charges;
    charges.add(0, quota);
    recorder->on_verdict(charges, {Result::allowed, {has_room}}, recording_time, true);
    recorder->on_verdict(charges, {Result::limited, {has_no_room}}, recording_time, true);
    for (const unsigned status : {401, 400, 401}) recorder->on_rejected(status);
    recorder->on_token_refused("expired");

    EXPECT_EQ(metrics.totals().verdicts.allowed, 0U);
    EXPECT_EQ(metrics.totals().verdicts.limited, 1U);
    EXPECT_THAT(exposed(), HasSubstr("headgate_rejected_total{code=\"401\"} 2\n"));
    EXPECT_THAT(exposed(), HasSubstr("headgate_tokens_refused_total{reason=\"expired\"} 1\n"));
}

TEST_F(Recording, ALimitCountsWhatItDecidedItself) {
    configure({{.name = "wide"}, {.name = "narrow"}, {.name = "trial", .dry_run = true}});
    const auto recorder = metrics.open();
    record(*recorder, {Result::allowed, {has_room, has_room, has_no_room}});
    record(*recorder, {Result::limited, {has_room, has_no_room, has_room}});
    EXPECT_THAT(metrics.totals().limits,
                ElementsAre(Decisions{.allowed = 1}, Decisions{.allowed = 1, .limited = 1}, Decisions{.dry_run = 1}));
}

TEST_F(Recording, AWaitCountsForTheLimitThatCausedIt) {
    configure({{.name = "pace"}, {.name = "slots", .queue = SlotQueue{}}});
    const auto recorder = metrics.open();
    record(*recorder, {.outcomes = {{.delay = 1s}, has_room}, .delay = 1s});
    record(*recorder, {.outcomes = {has_room, has_room}, .queued = true});
    const Decisions once_each{.allowed = 1, .delayed = 1};
    EXPECT_THAT(metrics.totals().limits, ElementsAre(once_each, once_each));
    EXPECT_EQ(metrics.totals().verdicts.delayed, 2U);
}

TEST_F(Recording, VerdictsWithoutAStoreAreCountedToo) {
    configure({{.name = "writes"}});
    const auto recorder = metrics.open();
    record(*recorder, {Result::unavailable});
    record(*recorder, {Result::allowed});
    EXPECT_THAT(metrics.totals().limits, ElementsAre(Decisions{.allowed = 1}));
    EXPECT_EQ(metrics.totals().verdicts.unavailable, 1U);
}

TEST_F(Recording, TotalsAndTopListsFollowANameThroughReloads) {
    configure({{.name = "writes"}, {.name = "reads"}});
    auto old = metrics.open();
    record(*old, {Result::limited, {has_no_room, has_room}});

    configure({{.name = "new"}, {.name = "writes"}});
    record(*old, {Result::limited, {has_no_room, has_room}});
    record(*metrics.open(), {Result::allowed, {has_room, has_room}}, "user=bob");
    const auto expected = ElementsAre(Decisions{.allowed = 1}, Decisions{.allowed = 1, .limited = 2});
    EXPECT_THAT(metrics.totals().limits, expected);

    old.reset();
    configure({{.name = "new"}, {.name = "writes"}});
    EXPECT_THAT(metrics.totals().limits, expected);
    const TopLists top = metrics.top(1, 10, recording_time.steady);
    EXPECT_THAT(top.busiest, ElementsAre(KeyCount{"user=ada", 2}, KeyCount{"user=bob", 1}));
    EXPECT_THAT(top.most_refused, ElementsAre(KeyCount{"user=ada", 2}));
}

TEST_F(Recording, RequestsAreExposedByServerAndStatus) {
    configure({}, {"search", "api"});
    const auto recorder = metrics.open();
    recorder->on_finished({1, 200, 3ms, 1ms});
    recorder->on_finished({1, 200, 2min, 2ms});
    recorder->on_finished({std::nullopt, 404, 1ms});
    recorder->on_upstream_failure(0, UpstreamFailure::timeout);
    for (const char* line :
         {R"(headgate_requests_total{server="api",code="200"} 2)", R"(headgate_requests_total{server="",code="404"} 1)",
          R"(headgate_request_duration_seconds_bucket{server="api",le="60"} 1)",
          R"(headgate_request_duration_seconds_bucket{server="api",le="+Inf"} 2)",
          R"(headgate_request_duration_seconds_sum{server="api"} 120.003)",
          R"(headgate_upstream_latency_seconds_bucket{server="api",le="0.001"} 1)",
          R"(headgate_upstream_errors_total{server="search",kind="timeout"} 1)"}) {
        EXPECT_THAT(exposed(), HasSubstr(std::string{line} + "\n"));
    }
}

TEST_F(Recording, ANameStaysTextInALabelAndNoKeyIsInOne) {
    configure({{.name = "a\"b\\c\nd"}});
    record(*metrics.open(), {Result::allowed, {has_room}});
    EXPECT_THAT(exposed(), HasSubstr(R"(headgate_decisions_total{limit="a\"b\\c\nd",result="allowed"} 1)"));
    EXPECT_THAT(exposed(), testing::Not(HasSubstr("ada")));
}

TEST_F(Recording, NothingIsLostWhileWorkersRecordAndRulesReload) {
    configure({{.name = "writes"}});
    std::vector<std::thread> workers;
    for (int i = 0; i < 4; ++i) {
        workers.emplace_back([recorder = metrics.open()]() mutable {
            for (int n = 0; n < 5000; ++n) record(*recorder, {Result::allowed, {has_room}});
            recorder.reset();
        });
    }
    std::uint64_t seen = 0;
    for (int i = 0; i < 200; ++i) {
        configure({{.name = "writes"}});
        const std::uint64_t before = std::exchange(seen, metrics.totals().limits[0].allowed);
        EXPECT_GE(seen, before);
    }
    for (std::thread& worker : workers) worker.join();
    EXPECT_EQ(metrics.totals().limits[0].allowed, 20'000U);
    EXPECT_THAT(metrics.top(0, 10, recording_time.steady).busiest, ElementsAre(KeyCount{"user=ada", 20'000}));
}

}  // namespace
}  // namespace headgate
