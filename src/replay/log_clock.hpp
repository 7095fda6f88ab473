#pragma once

#include <algorithm>
#include <map>

#include "base/executor.hpp"

namespace headgate {

// An event loop for one thread, whose time is a log's.
class LogClock final : public Executor {
public:
    [[nodiscard]] Instant now() const override { return {SteadyTime{now_.time_since_epoch()}, now_}; }
    void post(Task task) override { post_after({}, std::move(task)); }
    void post_after(Duration delay, Task task) override {
        tasks_.emplace(now_ + std::max(delay, Duration{}), std::move(task));
    }

    // Runs the tasks that are due by then, each at its own time.
    void advance_to(WallTime time) {
        while (!tasks_.empty() && tasks_.begin()->first <= time) run_next();
        now_ = time;
    }
    // False if there is none.
    bool run_next() {
        if (tasks_.empty()) return false;
        const auto task = tasks_.extract(tasks_.begin());
        now_ = task.key();
        task.mapped()();
        return true;
    }

private:
    WallTime now_;
    std::multimap<WallTime, Task> tasks_;
};

}  // namespace headgate
