#include "store/sweeper.hpp"

namespace headgate {
namespace {

// Keys looked at in a step. It is small while there is little to erase, which keeps an idle gateway idle.
constexpr std::ptrdiff_t sweep_budget = 4096;
// Each erased key pays for looking at this many, up to the larger budget, so that sweeping keeps up with any traffic.
constexpr std::ptrdiff_t sweep_reward = 4;
constexpr std::ptrdiff_t largest_sweep = 131'072;
constexpr int ban_batches_per_step = 64;

}  // namespace

void Sweeper::step(const LocalLimits& limits, Moment now) {
    std::size_t gauges = 0;
    for (const LocalLimit& limit : limits.limits) {
        gauges += limit.gauges().size();
        for (int batch = 0; batch < ban_batches_per_step && limit.book().bans.sweep(now.steady);) ++batch;
    }
    Budget budget{sweep_budget, largest_sweep};
    // A gauge that was left half done is come back to at the end of the round.
    if (gauges > 0 && (shard_ > 0 || segment_ > 0)) ++gauges;
    for (; gauges > 0; --gauges) {
        if (limit_ < limits.limits.size() && gauge_ >= limits.limits[limit_].gauges().size()) {
            gauge_ = 0;
            ++limit_;
        }
        if (limit_ >= limits.limits.size()) limit_ = gauge_ = 0;
        if (!sweep_gauge(limits.limits[limit_].gauges()[gauge_], now, budget)) return;
        shard_ = segment_ = 0;
        ++gauge_;
    }
}

bool Sweeper::sweep_gauge(const Gauge& gauge, Moment now, Budget& budget) {
    Table& table = *gauge.table;
    if (table.key_count == 0 && shard_ == 0) return true;
    const auto has_recovered = [&](const KeyEntry& entry) {
        --budget.earned;
        --budget.at_most;
        return gauge.spent_at_most(entry.tally, now) == 0;
    };
    while (shard_ < Table::shard_count) {
        if (budget.earned <= 0 || budget.at_most <= 0) return false;
        Shard& shard = table.shards()[shard_];
        const auto lock = shard.lock.lock_after_others();
        if (segment_ >= shard.keys.segment_count()) {
            segment_ = 0;
            ++shard_;
            continue;
        }
        const std::size_t erased = shard.keys.erase_if(segment_++, has_recovered);
        table.key_count -= erased;
        budget.earned += static_cast<std::ptrdiff_t>(erased) * sweep_reward;
    }
    return true;
}

}  // namespace headgate
