#include "net/event_loop.hpp"

#include <boost/asio/basic_waitable_timer.hpp>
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

struct EventLoop::AsioObjects {
    explicit AsioObjects(const Poller& poller) : sockets{io, poller.descriptor()} {}
    ~AsioObjects() { sockets.release(); }

    using IoExecutor = asio::io_context::executor_type;
    using Steady = std::chrono::steady_clock;

    asio::io_context io{1};
    asio::posix::basic_stream_descriptor<IoExecutor> sockets;
    // For the earliest of the deadlines.
    asio::basic_waitable_timer<Steady, asio::wait_traits<Steady>, IoExecutor> timer{io};
};

EventLoop::EventLoop() : EventLoop{real_clock} {}

EventLoop::EventLoop(const Clock& clock)
    : clock_{clock},
      recent_{clock.now()},
      poller_{[this] { request_turn(); }},
      deadlines_{[this] { await_deadline(); }},
      asio_{std::make_unique<AsioObjects>(poller_)} {
    await_sockets();
}

EventLoop::~EventLoop() {
    stopped_ = turn_will_end_ = true;
    run_deferred_deletes();
    delayed_.clear();
}

void EventLoop::run() {
    asio_->io.run();
}

void EventLoop::stop() {
    stopped_ = true;
    asio_->io.stop();
}

asio::io_context& EventLoop::io() {
    return asio_->io;
}

Instant EventLoop::tick() {
    static_cast<void>(poller_.take_read_note());
    recent_ = clock_.now();
    return recent_;
}

void EventLoop::post(Task task) {
    asio::post(asio_->io, [this, work = std::move(task)] {
        run_deferred_deletes();
        tick();
        work();
    });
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

bool EventLoop::run_batch() {
    if (poller_.collect() == 0) return false;
    turn_will_end_ = true;
    tick();
    poller_.dispatch();
    end_turn();
    return true;
}

void EventLoop::await_sockets() {
    asio_->sockets.async_wait(asio::posix::descriptor_base::wait_read, [this](boost::system::error_code /*error*/) {
        for (int batch = 0; batch < batches_per_visit && !stopped_ && run_batch();) ++batch;
        await_sockets();
    });
}

void EventLoop::await_deadline() {
    const SteadyTime due = deadlines_.next();
    if (due >= timer_due_ || stopped_) return;
    const SteadyTime now = clock_.now().steady;
    timer_due_ = std::min(due, now + longest_timer_wait);
    asio_->timer.expires_after(timer_due_ - now);
    asio_->timer.async_wait([this](boost::system::error_code error) {
        if (error == asio::error::operation_aborted) return;
        // The sockets go first, so that what came in time is not timed out.
        run_batch();
        deadlines_.expire(tick().steady);
        timer_due_ = SteadyTime::max();
        await_deadline();
    });
}

void EventLoop::request_turn() {
    if (std::exchange(turn_will_end_, true)) return;
    asio::post(asio_->io, [this] {
        tick();
        end_turn();
    });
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
