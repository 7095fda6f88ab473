#include "store/vectors/gate.hpp"

namespace headgate::test {
namespace {

constexpr std::chrono::days one_day{1};

TEST_P(AnyStore, ALoopingClientDoesNotSpendItsNeighboursQuota) {
    Gate gate = gate_of({Limit{Algorithm::fixed_window, 5, 1s}});
    EXPECT_EQ(gate.send(20, {"script"}), 5);
    EXPECT_EQ(gate.send(2, {"ada"}), 2);
    gate.advance(1s);
    EXPECT_EQ(gate.send(10, {"script"}), 5);
}

TEST_P(AnyStore, TheFourthPaymentWaitsUntilTheFirstIsADayOld) {
    Gate gate = gate_of({Limit{Algorithm::sliding_log, 3, one_day}});
    for (int i = 0; i < 3; ++i) {
        EXPECT_TRUE(gate.passes());
        gate.advance(1h);
    }
    EXPECT_EQ(gate.ask().retry_after, 21h);
    gate.advance(21h - 1us);
    EXPECT_FALSE(gate.passes());
    gate.advance(1us);
    EXPECT_EQ(gate.send(2), 1);
}

TEST_P(AnyStore, ABucketThatRefillsByWindowFillsAtTheStartOfEach) {
    Gate gate = gate_of({Limit{Algorithm::token_bucket, 5, 1min}.with(&LimitSpec::refill, Refill::window)});
    gate.advance_to("2024-01-01T12:04:25Z");
    EXPECT_EQ(gate.outcome().remaining, 4);
    gate.advance_to("2024-01-01T12:04:37Z");
    EXPECT_EQ(gate.outcome().remaining, 3);
    gate.advance_to("2024-01-01T12:07:07Z");
    EXPECT_EQ(gate.outcome().remaining, 4);
}

TEST_P(AnyStore, ABurstLargerThanTheRateTakesSeveralWindowsToRefill) {
    Gate gate = gate_of({Limit{Algorithm::token_bucket, 2, 1min}.capacity(6).with(&LimitSpec::refill, Refill::window)});
    EXPECT_EQ(gate.send(7), 6);
    gate.advance(10s);
    EXPECT_EQ(gate.ask({.cost = 5}).retry_after, 170s);
    gate.advance(50s);
    EXPECT_EQ(gate.send(7), 2);
}

TEST_P(AnyStore, ATokenBucketAdvertisesItsBurstAndRefillsSmoothly) {
    Gate gate = gate_of({Limit{Algorithm::token_bucket, 10, 1s}.capacity(3)});
    const Outcome first = gate.outcome();
    EXPECT_EQ(first.limit, 3);
    EXPECT_EQ(first.remaining, 2);
    EXPECT_EQ(first.reset, 100ms);
    EXPECT_EQ(gate.send(5), 2);
    gate.advance(250ms);
    EXPECT_EQ(gate.send(5), 2);
    EXPECT_EQ(gate.ask().retry_after, 50ms);
}

TEST_P(AnyStore, OfFiveAtOnceALeakyBucketOfThreeSpacesThreeAndOverflowsTwo) {
    Gate gate = gate_of({Limit{Algorithm::leaky_bucket, 10, 1s}.capacity(3)});
    for (const Duration delay : {0ms, 100ms, 200ms}) {
        const Verdict verdict = gate.ask();
        EXPECT_EQ(verdict.result, Result::allowed);
        EXPECT_EQ(verdict.delay, delay);
    }
    EXPECT_EQ(gate.send(2), 0);
    EXPECT_EQ(gate.ask().retry_after, 100ms);
}

TEST_P(AnyStore, ALeakyBucketRefusesADelayLongerThanItsWait) {
    Gate gate = gate_of({Limit{Algorithm::leaky_bucket, 10, 10s}.with(&LimitSpec::longest_delay, 2500ms)});
    EXPECT_EQ(gate.send(5), 3);
    EXPECT_EQ(gate.ask().retry_after, 500ms);
    gate.advance(500ms);
    EXPECT_EQ(gate.ask().delay, 2500ms);
}

TEST_P(AnyStore, WhoLeavesTheMiddleOfAQueueFreesAPlaceButNoTwoShareATurn) {
    Gate gate = gate_of({Limit{Algorithm::leaky_bucket, 1, 1s}.capacity(3)});
    const auto first = gate.hold();
    const auto second = gate.hold();
    const auto third = gate.hold();
    second->ticket().refund(gate.now());
    const auto fourth = gate.hold();
    EXPECT_EQ(fourth->verdict().delay, 3s);
    EXPECT_EQ(gate.ask().retry_after, 1s);
    EXPECT_EQ(gate.ask({.cost = 2}).retry_after, 3s);

    third->ticket().refund(gate.now());
    fourth->ticket().refund(gate.now());
    EXPECT_EQ(gate.ask().delay, 1s);
}

TEST_P(AnyStore, OfSeveralDelaysTheLongestWins) {
    Gate gate = gate_of({Limit{Algorithm::leaky_bucket, 10, 1s}, Limit{Algorithm::leaky_bucket, 2, 1s}.named("slow")});
    EXPECT_TRUE(gate.passes());
    EXPECT_EQ(gate.ask().delay, 500ms);
}

TEST_P(AnyStore, OnlyAFixedWindowPassesTwiceItsQuotaAcrossABoundary) {
    for (const auto& [algorithm, passed] :
         {std::pair{Algorithm::fixed_window, 20}, {Algorithm::sliding_log, 10}, {Algorithm::sliding_window, 10}}) {
        Gate gate = gate_of({Limit{algorithm, 10, 1min}});
        gate.advance_to("2024-01-01T11:00:59Z");
        const int before = gate.send(10);
        gate.advance(1s);
        EXPECT_EQ(before + gate.send(10), passed);
    }
}

TEST_P(AnyStore, ASlidingWindowFreesWholeSubWindows) {
    Gate gate = gate_of({Limit{Algorithm::sliding_window, 10, 1min}});
    gate.advance_to("2024-01-01T11:30:01Z");
    EXPECT_EQ(gate.send(2), 2);
    gate.advance_to("2024-01-01T11:30:02Z");
    EXPECT_EQ(gate.send(5), 5);
    gate.advance_to("2024-01-01T11:30:05Z");
    EXPECT_EQ(gate.send(4), 3);
    gate.advance_to("2024-01-01T11:31:04Z");
    EXPECT_EQ(gate.send(10), 7);
}

TEST_P(AnyStore, AWholeQuotaMayComeAtOnce) {
    for (const Algorithm algorithm : rate_algorithms) {
        Gate gate = gate_of({Limit{algorithm, 6, 1min}.with(&LimitSpec::longest_delay, 1min)});
        EXPECT_EQ(gate.send(7), 6);
    }
}

TEST_P(AnyStore, AQuotaOfZeroRefusesAllAndWaitingCannotHelp) {
    for (const Algorithm algorithm : rate_algorithms) {
        Gate gate = gate_of({Limit{algorithm, 0, 1s}.capacity(algorithm == Algorithm::token_bucket ? 5 : 0)});
        EXPECT_EQ(gate.ask().retry_after, never);
        EXPECT_FALSE(gate.passes({.cost = 0}));
    }
}

TEST_P(AnyStore, TheSmallestAndLargestRatesAreExact) {
    Gate slow = gate_of({Limit{Algorithm::token_bucket, 1, 30 * one_day}});
    EXPECT_TRUE(slow.passes());
    EXPECT_EQ(slow.ask().retry_after, 30 * one_day);

    Gate fast = gate_of({Limit{Algorithm::token_bucket, 100'000'000, 1s}});
    EXPECT_TRUE(fast.passes({.cost = 100'000'000}));
    fast.advance(3us);
    EXPECT_EQ(fast.look_up().remaining, 300);

    // Each amount, with what a microsecond refills of it, rounded up.
    for (const auto& [amount, step] : {std::pair<Units, Units>{999'999'999'999, 1}, {max_amount - 1, 32}}) {
        Gate vast = gate_of({Limit{Algorithm::token_bucket, amount, max_window}});
        EXPECT_TRUE(vast.passes({.cost = amount}));
        vast.advance(max_window / 3 - 1us);
        EXPECT_EQ(vast.look_up().remaining, amount / 3 - step);
        vast.advance(1us);
        EXPECT_EQ(vast.look_up().remaining, amount / 3);
    }
}

TEST_P(AnyStore, AMonthAndAWeekFollowTheCalendar) {
    Gate month = gate_of({Limit{Algorithm::fixed_window, 1, 30 * one_day, CalendarUnit::month}});
    month.advance_to("2024-02-01T00:00:00Z");
    EXPECT_EQ(month.outcome().reset, 29 * one_day);
    month.advance_to("2024-02-29T23:59:59Z");
    EXPECT_EQ(month.ask().retry_after, 1s);
    month.advance(1s);
    EXPECT_EQ(month.outcome().reset, 31 * one_day);

    Gate week = gate_of({Limit{Algorithm::fixed_window, 1, 7 * one_day, CalendarUnit::week}});
    week.advance_to("2024-01-06T00:00:00Z");
    EXPECT_EQ(week.outcome().reset, 2 * one_day);
}

TEST_P(AnyStore, ADayInATimeZoneIsAsLongAsItsClocksSay) {
    Gate gate = gate_of(
        {Limit{Algorithm::fixed_window, 1, one_day, CalendarUnit::day}.with(&LimitSpec::timezone, "Europe/Berlin")});
    gate.advance_to("2024-03-31T00:00:00+01:00");
    EXPECT_EQ(gate.outcome().reset, 23h);
    gate.advance_to("2024-10-27T00:00:00+02:00");
    EXPECT_EQ(gate.outcome().reset, 25h);
    gate.advance(25h - 1s);
    EXPECT_FALSE(gate.passes());
}

TEST_P(AnyStore, TheHourThatIsRepeatedWhenSummerTimeEndsHasItsOwnQuota) {
    Gate gate = gate_of({Limit{Algorithm::fixed_window, 2, 1h}.with(&LimitSpec::timezone, "Europe/Berlin")});
    gate.advance_to("2024-10-27T02:30:00+02:00");
    EXPECT_EQ(gate.send(3), 2);
    gate.advance_to("2024-10-27T02:30:00+01:00");
    EXPECT_EQ(gate.send(3), 2);
}

TEST_P(AnyStore, EachSlotOfTwoConcurrencyLimitsIsFreedOnce) {
    Gate gate = gate_of({Limit{Algorithm::concurrent, 2}, Limit{Algorithm::concurrent, 3}.named("wider")});
    const auto held = gate.hold();
    EXPECT_EQ(gate.send(5), 5);
    const auto second = gate.hold();
    EXPECT_EQ(gate.ask().retry_after, 1s);
    EXPECT_EQ(gate.look_up("ada", 1).remaining, 1);
    second->ticket().release(gate.now());
    second->ticket().refund(gate.now());
    EXPECT_EQ(gate.look_up().remaining, 1);
}

TEST_P(AnyStore, KnownValuesAlwaysPassADistinctLimit) {
    Gate gate = gate_of({Limit{Algorithm::distinct, 2, 10min}});
    EXPECT_TRUE(gate.passes({.member = "laptop"}));
    gate.advance(1min);
    EXPECT_TRUE(gate.passes({.member = "phone"}));
    gate.advance(1min);
    EXPECT_EQ(gate.ask({.member = "tablet"}).retry_after, 8min);
    EXPECT_EQ(gate.send(5, {.member = "laptop"}), 5);
    EXPECT_EQ(gate.ask({.member = "tablet"}).retry_after, 9min);
    gate.advance(9min);
    EXPECT_TRUE(gate.passes({.member = "tablet"}));
    EXPECT_FALSE(gate.passes({.member = "phone"}));
}

TEST_P(AnyStore, ARefundForgetsADistinctValueOnlyIfNobodyElseUsedIt) {
    Gate gate = gate_of({Limit{Algorithm::distinct, 1, 10min}});
    gate.hold({.member = "laptop"})->ticket().refund(gate.now());
    const auto first = gate.hold({.member = "phone"});
    EXPECT_TRUE(first->allowed());
    EXPECT_TRUE(gate.passes({.member = "phone"}));
    first->ticket().refund(gate.now());
    EXPECT_FALSE(gate.passes({.member = "laptop"}));
}

TEST_P(AnyStore, AnyTextIsAKey) {
    Gate gate = gate_of({Limit{Algorithm::sliding_log, 1, 1min}});
    for (const std::string& key :
         {std::string(8192, 'k'), std::string(8191, 'k'), std::string{}, std::string{"{a}\r\n*1\0]]", 10}}) {
        EXPECT_EQ(gate.send(2, {key}), 1);
    }
}

}  // namespace
}  // namespace headgate::test
