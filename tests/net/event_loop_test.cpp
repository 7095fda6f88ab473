#include "net/event_loop.hpp"

#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <future>
#include <numeric>
#include <thread>

namespace headgate {
namespace {

struct Loop : testing::Test {
    EventLoop loop;
};

TEST_F(Loop, TasksFromAnotherThreadRunOnceEachInOrder) {
    std::vector<int> expected(10'000);
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<int> ran;
    std::thread runner{[&] { loop.run(); }};
    for (const int task : expected) loop.post([&ran, task] { ran.push_back(task); });
    loop.post([&] { loop.stop(); });
    runner.join();
    EXPECT_EQ(ran, expected);
}

TEST_F(Loop, AnotherThreadCanStopItWhileItHasNothingToDo) {
    std::promise<void> running;
    loop.post([&] { running.set_value(); });
    std::future<void> run = std::async(std::launch::async, [&] { loop.run(); });
    running.get_future().wait();
    loop.stop();
    EXPECT_EQ(run.wait_for(std::chrono::seconds{30}), std::future_status::ready);
}

TEST_F(Loop, NothingRunsAfterAStop) {
    bool ran = false;
    loop.post([&] { loop.stop(); });
    loop.post([&] { ran = true; });
    loop.run();
    EXPECT_FALSE(ran);
}

TEST_F(Loop, WhatIsReadyGoesBeforeADeadlineThatPassedMeanwhile) {
    struct Input final : Pollable {
        void on_turn() override { had_turn = true; }
        bool had_turn = false;
    } input;
    const Descriptor always_ready{::eventfd(1, EFD_CLOEXEC)};
    Poller::Handle handle{};
    bool input_went_first = false;
    loop.post([&] {
        loop.post_after({}, [&] {
            input_went_first = input.had_turn;
            loop.stop();
        });
        handle = loop.poller().add(always_ready.get(), input);
    });
    loop.run();
    EXPECT_TRUE(input_went_first);
}

TEST(EventLoop, AsioHandlersRunAmongItsOwnTasks) {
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
