#include "net/event_loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>

namespace headgate {
namespace {

namespace asio = boost::asio;

const SystemClock real_clock;
constexpr Duration longest_timer_wait = std::chrono::milliseconds{100};
// Going back to Asio costs two system calls, so a busy loop takes a few batches before its timers and posts.
constexpr int batches_per_visit = 4;

}  // namespace

struct EventLoop::DelayedTask final : DeadlineObserver {
    DelayedTask(EventLoop& loop, Task work) : deadline{loop.deadlines_, *this}, owner{loop}, task{std::move(work)} {}

    void on_deadline() override {
        const Task work = std::move(task);
        owner.delayed_.erase(position);
        work();
    }

    Deadline deadline;
    EventLoop& owner;
    std::list<DelayedTask>::iterator position;
    Task task;
};

struct EventLoop::AsioSide {
    ~AsioSide() { poller.release(); }

    asio::io_context io{1};
    // Open once Asio does the waiting.
    asio::posix::basic_stream_descriptor<asio::io_context::executor_type> poller{io};
};

EventLoop::EventLoop() : EventLoop{real_clock} {}

EventLoop::EventLoop(const Clock& clock)
    : clock_{clock},
      recent_{clock.now()},
      poller_{[this] { request_turn(); }},
      deadlines_{[this] { await_deadline(); }},
      mailbox_{poller_, [this](const Task& task) { run_posted(task); }},
      alarm_{poller_, [this] { alarm_rang_ = true; }},
      asio_{std::make_unique<AsioSide>()} {}

EventLoop::~EventLoop() {
    turn_will_end_ = true;
    run_deferred_deletes();
    // A task may own sockets of Asio's, which must go before it does.
    delayed_.clear();
    mailbox_.discard();
}

void EventLoop::run() {
    while (!stopped_ && !waits_in_asio_) take_turn(turn_will_end_ ? Poller::Wait::no : Poller::Wait::yes);
    if (!stopped_) asio_->io.run();
}

void EventLoop::stop() {
    // As a task, it would wait behind the others. The empty one only ends the wait.
    stopped_ = true;
    asio_->io.stop();
    mailbox_.post([] {});
}

asio::io_context& EventLoop::io() {
    if (!std::exchange(waits_in_asio_, true)) {
        asio_->poller.assign(poller_.descriptor());
        await_poller_in_asio();
        end_turn_in_asio();
    }
    return asio_->io;
}

Instant EventLoop::tick() {
    static_cast<void>(poller_.take_read_note());
    recent_ = clock_.now();
    return recent_;
}

void EventLoop::run_posted(const Task& task) {
    if (stopped_) return;
    run_deferred_deletes();
    tick();
    task();
}

void EventLoop::post_after(Duration delay, Task task) {
    DelayedTask& entry = delayed_.emplace_front(*this, std::move(task));
    entry.position = delayed_.begin();
    entry.deadline.set(tick().steady + delay);
}

void EventLoop::retire(std::unique_ptr<DeferredDeletable> object) {
    retired_.push_back(std::move(object));
    request_turn();
}

void EventLoop::run_deferred_deletes() {
    // A destructor may retire more.
    while (!retired_.empty()) {
        const std::unique_ptr<DeferredDeletable> object = std::move(retired_.back());
        retired_.pop_back();
    }
}

bool EventLoop::take_turn(Poller::Wait wait) {
    turn_will_end_ = true;
    const bool has_events = poller_.collect(wait) > 0;
    tick();
    poller_.dispatch();
    // After the sockets, so that what came in time is not timed out.
    if (std::exchange(alarm_rang_, false)) expire_deadlines();
    end_turn();
    return has_events;
}

void EventLoop::await_poller_in_asio() {
    asio_->poller.async_wait(asio::posix::descriptor_base::wait_read, [this](boost::system::error_code error) {
        if (error == asio::error::operation_aborted) return;
        for (int batch = 0; batch < batches_per_visit && !stopped_ && take_turn(Poller::Wait::no);) ++batch;
        await_poller_in_asio();
    });
}

void EventLoop::end_turn_in_asio() {
    asio::post(asio_->io, [this] {
        tick();
        end_turn();
    });
}

void EventLoop::await_deadline() {
    const SteadyTime due = deadlines_.next();
    if (due >= alarm_due_) return;
    const SteadyTime now = clock_.now().steady;
    alarm_due_ = std::min(due, now + longest_timer_wait);
    alarm_.set(alarm_due_ - now);
}

void EventLoop::expire_deadlines() {
    deadlines_.expire(tick().steady);
    alarm_due_ = SteadyTime::max();
    await_deadline();
}

void EventLoop::request_turn() {
    if (!std::exchange(turn_will_end_, true) && waits_in_asio_) end_turn_in_asio();
}

void EventLoop::end_turn() {
    turn_will_end_ = true;
    run_deferred_deletes();
    if (poller_.has_woken()) poller_.run_woken();
    run_deferred_deletes();
    turn_will_end_ = false;
    if (poller_.has_woken()) request_turn();
}

}  // namespace headgate
