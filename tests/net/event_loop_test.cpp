#include "net/event_loop.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <future>
#include <numeric>
#include <thread>

namespace headgate {
namespace {

// The parameter says whether it waits in Asio.
struct EitherLoop : testing::TestWithParam<bool> {
    EitherLoop() {
        if (GetParam()) static_cast<void>(loop.io());
    }

    EventLoop loop;
};

INSTANTIATE_TEST_SUITE_P(Waits, EitherLoop, testing::Bool(),
                         [](const auto& run) { return run.param ? "in_asio" : "in_the_poller"; });

TEST_P(EitherLoop, TasksFromAnotherThreadRunOnceEachInOrder) {
    std::vector<int> expected(10'000);
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<int> ran;
    std::thread runner{[&] { loop.run(); }};
    for (const int task : expected) loop.post([&ran, task] { ran.push_back(task); });
    loop.post([&] { loop.stop(); });
    runner.join();
    EXPECT_EQ(ran, expected);
}

TEST_P(EitherLoop, AnotherThreadCanStopItWhileItHasNothingToDo) {
    std::promise<void> running;
    loop.post([&] { running.set_value(); });
    std::future<void> run = std::async(std::launch::async, [&] { loop.run(); });
    running.get_future().wait();
    loop.stop();
    EXPECT_EQ(run.wait_for(std::chrono::seconds{30}), std::future_status::ready);
}

TEST_P(EitherLoop, NothingRunsAfterAStop) {
    bool ran = false;
    loop.post([&] { loop.stop(); });
    loop.post([&] { ran = true; });
    loop.run();
    EXPECT_FALSE(ran);
}

TEST_P(EitherLoop, WhatIsReadyGoesBeforeADeadlineThatPassedMeanwhile) {
    struct Input final : Pollable {
        void on_turn() override { had_turn = true; }
        bool had_turn = false;
    } input;
    const Descriptor always_ready{::eventfd(1, EFD_CLOEXEC)};
    bool input_went_first = false;
    loop.post([&] {
        loop.post_after({}, [&] {
            input_went_first = input.had_turn;
            loop.stop();
        });
        pollfd alarm_has_rung{.fd = loop.poller().descriptor(), .events = POLLIN};
        ::poll(&alarm_has_rung, 1, 30'000);
        static_cast<void>(loop.poller().join(always_ready.get(), input));
    });
    loop.run();
    EXPECT_TRUE(input_went_first);
}

TEST(EventLoop, AsioCanJoinWhileItRuns) {
    EventLoop loop;
    std::string steps;
    const auto finish = [&] {
        steps += " timer";
        loop.stop();
    };
    const auto in_asio = [&] {
        steps += " asio";
        loop.post_after({}, finish);
    };
    loop.post([&] {
        steps += "task";
        boost::asio::post(loop.io(), in_asio);
    });
    loop.run();
    EXPECT_EQ(steps, "task asio timer");
}

}  // namespace
}  // namespace headgate
