#include "support/manual_executor.hpp"

namespace headgate::test {

Instant ManualExecutor::now() const {
    const std::lock_guard lock{mutex_};
    return now_;
}

void ManualExecutor::post_after(Duration delay, Task task) {
    const std::lock_guard lock{mutex_};
    tasks_.emplace(now_.steady + std::max(delay, Duration{}), std::move(task));
}

void ManualExecutor::advance(Duration by) {
    std::unique_lock lock{mutex_};
    const SteadyTime end = now_.steady + by;
    while (!tasks_.empty() && tasks_.begin()->first <= end) {
        auto due = tasks_.extract(tasks_.begin());
        now_ = now_ + (due.key() - now_.steady);
        lock.unlock();
        due.mapped()();
        due = {};
        lock.lock();
    }
    now_ = now_ + (end - now_.steady);
}

void ManualExecutor::step_wall_clock(Duration by) {
    const std::lock_guard lock{mutex_};
    now_.wall += by;
}

}  // namespace headgate::test
