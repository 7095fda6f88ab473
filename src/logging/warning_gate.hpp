#pragma once

#include <atomic>

#include "base/time.hpp"

namespace headgate {

// Lets one kind of warning through only so often, whichever threads meet its cause.
class WarningGate {
public:
    static constexpr Duration once = std::chrono::years{100};

    explicit WarningGate(Duration interval = std::chrono::minutes{1}) : interval_{interval} {}

    [[nodiscard]] bool is_open(SteadyTime now) const { return now >= opens_at_.load(std::memory_order_relaxed); }
    // Whether the caller should write the warning now.
    [[nodiscard]] bool pass(SteadyTime now) {
        SteadyTime opens_at = opens_at_.load(std::memory_order_relaxed);
        return now >= opens_at && opens_at_.compare_exchange_strong(opens_at, now + interval_);
    }

private:
    Duration interval_;
    std::atomic<SteadyTime> opens_at_{SteadyTime::min()};
};

}  // namespace headgate
