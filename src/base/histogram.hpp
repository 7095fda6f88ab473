#pragma once

#include <array>
#include <cstdint>
#include <numeric>

#include "base/time.hpp"

namespace headgate {

// How many durations fell between each bound and the one before it.
class DurationHistogram {
public:
    static constexpr std::array<std::int64_t, 18> bounds_us{
        100,     250,     500,     1'000,     2'500,     5'000,     10'000,     25'000,     50'000,
        100'000, 250'000, 500'000, 1'000'000, 2'500'000, 5'000'000, 10'000'000, 30'000'000, 60'000'000};
    // The last counts what is past every bound.
    using Buckets = std::array<std::uint64_t, bounds_us.size() + 1>;

    [[nodiscard]] static constexpr double bound_seconds(std::size_t bucket) {
        return static_cast<double>(bounds_us[bucket]) / 1e6;
    }

    void record(Duration duration) {
        std::size_t bucket = 0;
        while (bucket < bounds_us.size() && duration > std::chrono::microseconds{bounds_us[bucket]}) ++bucket;
        ++buckets_[bucket];
        sum_ += duration;
    }
    void add(const DurationHistogram& other) {
        for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
        sum_ += other.sum_;
    }

    [[nodiscard]] const Buckets& buckets() const { return buckets_; }
    [[nodiscard]] std::uint64_t count() const {
        return std::accumulate(buckets_.begin(), buckets_.end(), std::uint64_t{0});
    }
    [[nodiscard]] double sum_seconds() const { return sum_.count(); }

private:
    Buckets buckets_{};
    // Not in integer nanoseconds, which 10,000 open streams would overflow in eleven days.
    std::chrono::duration<double> sum_{};
};

}  // namespace headgate
