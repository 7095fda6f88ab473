#include "net/event_loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>

namespace headgate {
namespace {

namespace asio = boost::asio;

const SystemClock real_clock;
constexpr Duration longest_timer_wait = std::chrono::milliseconds{100};
// Going back to Asio costs two system calls, so a busy loop takes a few batches before its timers and posts.
constexpr int batches_per_visit = 4;

}  // namespace

struct DelayedTask final : DeadlineObserver {
    DelayedTask(Deadlines& deadlines, std::list<DelayedTask>& home, Executor::Task work)
        : deadline{deadlines, *this}, owner{home}, task{std::move(work)} {}

    void on_deadline() override {
        const Executor::Task work = std::move(task);
        owner.erase(position);
        work();
    }

    Deadline deadline;
    std::list<DelayedTask>& owner;
    std::list<DelayedTask>::iterator position;
    Executor::Task task;
};

struct EventLoop::Engine {
    explicit Engine(int poller) : sockets{io, poller} {}
    ~Engine() { sockets.release(); }

    asio::io_context io{1};
    asio::posix::basic_stream_descriptor<asio::io_context::executor_type> sockets;
    asio::steady_timer timer{io};
    SteadyTime timer_due = SteadyTime::max();
    std::list<DelayedTask> delayed;
};

EventLoop::EventLoop() : EventLoop{real_clock} {}

EventLoop::EventLoop(const Clock& clock)
    : clock_{clock},
      recent_{clock.now()},
      poller_{[this] { request_turn(); }},
      deadlines_{[this] { await_deadline(); }},
      engine_{std::make_unique<Engine>(poller_.descriptor())} {
    await_sockets();
}

EventLoop::~EventLoop() {
    turn_will_end_ = true;
    bury_retired();
}

void EventLoop::run() {
    engine_->io.run();
}

void EventLoop::stop() {
    engine_->io.stop();
}

asio::io_context& EventLoop::io() {
    return engine_->io;
}

Instant EventLoop::tick() {
    recent_ = clock_.now();
    return recent_;
}

void EventLoop::post(Task task) {
    asio::post(engine_->io, [this, work = std::move(task)] {
        tick();
        work();
    });
}

void EventLoop::post_after(Duration delay, Task task) {
    std::list<DelayedTask>& delayed = engine_->delayed;
    DelayedTask& entry = delayed.emplace_front(deadlines_, delayed, std::move(task));
    entry.position = delayed.begin();
    entry.deadline.set(tick().steady + delay);
}

void EventLoop::retire(std::unique_ptr<Retirable> object) {
    retired_.push_back(std::move(object));
    request_turn();
}

void EventLoop::bury_retired() {
    // A destructor may retire more.
    while (!retired_.empty()) {
        const std::unique_ptr<Retirable> object = std::move(retired_.back());
        retired_.pop_back();
    }
}

void EventLoop::await_sockets() {
    engine_->sockets.async_wait(asio::posix::descriptor_base::wait_read, [this](boost::system::error_code error) {
        if (error == asio::error::operation_aborted) return;
        for (int batch = 0; batch < batches_per_visit; ++batch) {
            tick();
            turn_will_end_ = true;
            const int events = poller_.poll();
            end_turn();
            if (events <= 0) break;
        }
        await_sockets();
    });
}

void EventLoop::await_deadline() {
    const SteadyTime due = deadlines_.next();
    if (due >= engine_->timer_due) return;
    const SteadyTime now = clock_.now().steady;
    engine_->timer_due = std::min(due, now + longest_timer_wait);
    engine_->timer.expires_after(engine_->timer_due - now);
    engine_->timer.async_wait([this](boost::system::error_code error) {
        if (error) return;
        deadlines_.expire(tick().steady);
        engine_->timer_due = SteadyTime::max();
        await_deadline();
    });
}

void EventLoop::request_turn() {
    if (!std::exchange(turn_will_end_, true)) post([this] { end_turn(); });
}

void EventLoop::end_turn() {
    turn_will_end_ = true;
    bury_retired();
    if (poller_.has_woken()) poller_.run_woken();
    bury_retired();
    turn_will_end_ = false;
    if (poller_.has_woken()) request_turn();
}

}  // namespace headgate
