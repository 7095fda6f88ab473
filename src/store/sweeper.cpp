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
    std::size_t counters = 0;
    for (const LocalLimit& limit : limits.limits) {
        counters += limit.counter_count();
        for (int batch = 0; batch < ban_batches_per_step && limit.shared().bans.sweep(now.steady);) ++batch;
    }
    Budget budget{sweep_budget, largest_sweep};
    // A counter that was left half done is come back to at the end of the round.
    if (counters > 0 && (shard_ > 0 || segment_ > 0)) ++counters;
    for (; counters > 0; --counters) {
        if (limit_ < limits.limits.size() && counter_ >= limits.limits[limit_].counter_count()) {
            counter_ = 0;
            ++limit_;
        }
        if (limit_ >= limits.limits.size()) limit_ = counter_ = 0;
        if (!sweep_counter(*limits.limits[limit_].counter_at(counter_), now, budget)) return;
        shard_ = segment_ = 0;
        ++counter_;
    }
}

bool Sweeper::sweep_counter(const WindowCounter& counter, Moment now, Budget& budget) {
    Table& table = *counter.table;
    if (table.key_count == 0 && shard_ == 0) return true;
    const auto has_recovered = [&](const KeyEntry& entry) {
        --budget.earned;
        --budget.at_most;
        return counter.spent_at_most(entry.state, now) == 0;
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
