#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "base/executor.hpp"
#include "net/poller.hpp"

namespace headgate {

// Carries tasks from any thread to the one that runs a poller, in the order they were posted.
class Mailbox final : Pollable {
public:
    // `deliver` gets each task, on the poller's thread.
    Mailbox(Poller& poller, std::function<void(const Executor::Task&)> deliver);
    Mailbox(const Mailbox&) = delete;
    Mailbox& operator=(const Mailbox&) = delete;
    ~Mailbox() { poller_.leave(seat_); }

    void post(Executor::Task task);
    // Drops the tasks that are waiting, and any that their destructors post.
    void discard();

private:
    void on_turn() override;
    [[nodiscard]] std::vector<Executor::Task> take_waiting();

    Poller& poller_;
    std::function<void(const Executor::Task&)> deliver_;
    Descriptor bell_;
    Poller::Seat seat_;
    std::mutex mutex_;
    std::vector<Executor::Task> waiting_;
};

}  // namespace headgate
