#pragma once

#include <chrono>

namespace headgate {

using Duration = std::chrono::nanoseconds;
using SteadyTime = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

// One reading of both clocks. Rolling windows use `steady`; only aligned windows, logs and saved state use `wall`.
struct Instant {
    SteadyTime steady;
    WallTime wall;

    friend Instant operator+(Instant at, Duration later) { return {at.steady + later, at.wall + later}; }
};

class Clock {
public:
    virtual ~Clock() = default;
    [[nodiscard]] virtual Instant now() const = 0;
};

class SystemClock final : public Clock {
public:
    [[nodiscard]] Instant now() const override {
        return {std::chrono::steady_clock::now(), std::chrono::system_clock::now()};
    }
};

}  // namespace headgate
