#include "proxy/pacer.hpp"

#include <algorithm>

namespace headgate {
namespace {

// Without some credit, each timer that fires late would lower the rate.
constexpr Duration least_credit = std::chrono::milliseconds{10};
// Keeps the sums far from overflow.
constexpr Duration longest_booking = std::chrono::days{3660};

Duration time_to_send(Units bytes, const Quota& quota) {
    const __int128 nanoseconds =
        static_cast<__int128>(bytes) * quota.window.length.count() / std::max<Units>(quota.amount, 1);
    return Duration{static_cast<Duration::rep>(std::min<__int128>(nanoseconds, longest_booking.count()))};
}

}  // namespace

SteadyTime PaceBucket::book(std::size_t bytes, const Quota& quota, SteadyTime now) {
    const Duration length = time_to_send(static_cast<Units>(bytes), quota);
    SteadyTime before = booked_until_.load(std::memory_order_relaxed);
    SteadyTime after;
    do {
        after = std::min(std::max(before, now) + length, now + longest_booking);
    } while (!booked_until_.compare_exchange_weak(before, after, std::memory_order_relaxed));
    return after - std::max(time_to_send(quota.capacity, quota), least_credit);
}

void PaceBucket::cancel(std::size_t bytes, const Quota& quota) {
    const Duration length = time_to_send(static_cast<Units>(bytes), quota);
    SteadyTime before = booked_until_.load(std::memory_order_relaxed);
    while (!booked_until_.compare_exchange_weak(before, before - length, std::memory_order_relaxed)) {
    }
}

std::shared_ptr<PaceBucket> Pacer::bucket(const std::string& limit, const std::string& key, SteadyTime now) {
    const std::string name = limit + '\n' + key;
    const std::lock_guard lock{mutex_};
    if (buckets_.size() >= sweep_at_) {
        std::erase_if(buckets_,
                      [now](const auto& entry) { return entry.second.use_count() == 1 && entry.second->is_full(now); });
        sweep_at_ = std::max(least_worth_sweeping, 2 * buckets_.size());
    }
    std::shared_ptr<PaceBucket>& bucket = buckets_[name];
    if (!bucket) bucket = std::make_shared<PaceBucket>();
    return bucket;
}

}  // namespace headgate
