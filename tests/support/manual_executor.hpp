#pragma once

#include <map>
#include <mutex>

#include "base/executor.hpp"

namespace headgate::test {

// An event loop whose time moves, and whose tasks run, only when a test says so.
class ManualExecutor final : public Executor {
public:
    // Monday 2024-01-01T00:00:00Z.
    static constexpr Instant start{SteadyTime{std::chrono::hours{1}}, WallTime{std::chrono::seconds{1'704'067'200}}};

    [[nodiscard]] Instant now() const override;
    void post(Task task) override { post_after({}, std::move(task)); }
    void post_after(Duration delay, Task task) override;

    // Runs the tasks that fall due, each at its own time.
    void advance(Duration by = {});
    // Moves the wall clock alone, as an operator or NTP does.
    void step_wall_clock(Duration by);

private:
    mutable std::mutex mutex_;
    Instant now_ = start;
    std::multimap<SteadyTime, Task> tasks_;
};

}  // namespace headgate::test
