#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <vector>

#include "base/executor.hpp"
#include "net/buffer.hpp"
#include "net/deadline.hpp"
#include "net/poller.hpp"

namespace boost::asio {
class io_context;
}

namespace headgate {

// What a loop can be asked to destroy once nothing on the stack refers to it.
class DeferredDeletable {
public:
    virtual ~DeferredDeletable() = default;
};

// One thread's Asio loop, with the sockets, deadlines and buffers that belong to it.
// `now`, `post` and `stop` are for any thread; the rest for the one that runs it.
class EventLoop final : public Executor {
public:
    EventLoop();
    // Deadlines and `post_after` follow `clock`, within 100 ms of real time however it jumps.
    explicit EventLoop(const Clock& clock);
    ~EventLoop() override;

    // Until `stop`.
    void run();
    void stop();

    [[nodiscard]] Instant now() const override { return clock_.now(); }
    void post(Task task) override;
    void post_after(Duration delay, Task task) override;
    // Handles the socket events that are waiting. Only a posted task may call it.
    void poll_sockets() { run_batch(); }

    // Reads the clock, and keeps the reading for `recent`.
    Instant tick();
    // A reading that is later than every read from a socket. Requests that were read together share one.
    Instant since_input() { return poller_.take_read_note() ? tick() : recent_; }
    // A reading from this turn of the loop: good enough for a timeout.
    [[nodiscard]] SteadyTime recent() const { return recent_.steady; }
    [[nodiscard]] Instant recent_instant() const { return recent_; }

    // Destroys `object` at the end of this turn.
    void retire(std::unique_ptr<DeferredDeletable> object);
    // Destroys what was retired, now. For an owner that is about to go itself.
    void run_deferred_deletes();

    [[nodiscard]] boost::asio::io_context& io();
    [[nodiscard]] Poller& poller() { return poller_; }
    [[nodiscard]] Deadlines& deadlines() { return deadlines_; }
    [[nodiscard]] BufferPool& buffers() { return buffers_; }

private:
    struct AsioObjects;
    struct DelayedTask;

    // Returns whether there were events.
    bool run_batch();
    void await_sockets();
    void await_deadline();
    void request_turn();
    void end_turn();

    const Clock& clock_;
    Instant recent_;
    BufferPool buffers_;
    Poller poller_;
    Deadlines deadlines_;
    SteadyTime timer_due_ = SteadyTime::max();
    std::list<DelayedTask> delayed_;
    std::vector<std::unique_ptr<DeferredDeletable>> retired_;
    // Whether `end_turn` is sure to be called.
    bool turn_will_end_ = false;
    std::atomic<bool> stopped_ = false;
    // Last, since the tasks that it drops may own sockets and deadlines.
    std::unique_ptr<AsioObjects> asio_;
};

}  // namespace headgate
