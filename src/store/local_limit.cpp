#include "store/local_limit.hpp"

#include <optional>

namespace headgate {
namespace {

constexpr std::size_t eviction_sample = 32;

struct Victim {
    Table* table = nullptr;
    KeyHash key;
    Units spent = 0;
};

bool erase_key(Table& table, const KeyHash& key) {
    Shard& shard = table.shard_of(key);
    const std::lock_guard lock{shard.lock};
    KeyEntry* entry = shard.keys.find(key);
    if (entry == nullptr) return false;
    shard.note_change(*entry);
    shard.keys.erase(*entry);
    --table.key_count;
    return true;
}

// Looks at a run of keys from a place that `draw` picks, and keeps the least spent in `victim`.
void sample_keys(const WindowCounter& counter, std::uint32_t draw, Moment now, std::optional<Victim>& victim) {
    std::size_t left = eviction_sample;
    const auto consider = [&](const KeyEntry& entry) {
        const Units spent = counter.spent_at_most(entry.state, now);
        if (!victim || spent < victim->spent) victim = Victim{counter.table.get(), entry.key(), spent};
        left = spent == 0 ? 0 : left - 1;
        return left > 0;
    };
    for (std::size_t i = 0; i < Table::shard_count && left > 0; ++i) {
        Shard& shard = counter.table->shards()[(draw + i) % Table::shard_count];
        const std::lock_guard lock{shard.lock};
        const std::size_t segments = shard.keys.segment_count();
        for (std::size_t j = 0; j < segments && left > 0; ++j) {
            shard.keys.walk(((draw >> 16) + j) % segments, draw >> Table::shard_bits, consider);
        }
    }
}

std::shared_ptr<Table> table_for(const std::string& format, const LimitState* earlier) {
    if (earlier != nullptr) {
        for (const auto& table : earlier->tables) {
            if (table->format() == format) return table;
        }
    }
    return std::make_shared<Table>(format);
}

}  // namespace

LocalLimit::LocalLimit(const LimitSpec& spec, const LimitState* earlier)
    : spec_{&spec}, shared_{earlier != nullptr ? earlier->shared : std::make_shared<BansAndStats>()} {
    // A limit whose every value is `unlimited` charges nothing, but can be looked at like any other.
    const std::vector<Quota> placeholder{Quota{0, Window{std::chrono::seconds{1}}, 0}};
    for (const Quota& quota : spec.quotas.empty() ? placeholder : spec.quotas) {
        const std::string format = state_format(spec, quota.window);
        const auto has_format = [&](const WindowCounter& counter) { return counter.table->format() == format; };
        const auto has_window = [&](const WindowCounter& counter) { return counter.window == quota.window; };
        if (std::none_of(counters_.begin(), counters_.end(), has_window)) {
            // `24h` and `day` are two windows with one table.
            const auto twin = std::find_if(counters_.begin(), counters_.end(), has_format);
            auto table = twin != counters_.end() ? twin->table : table_for(format, earlier);
            const Demand slowest = twin != counters_.end() ? twin->slowest : Demand{max_amount, max_amount};
            counters_.push_back({quota.window, make_meter(spec, quota.window), std::move(table), slowest});
        }
        for (WindowCounter& counter : counters_) {
            if (has_format(counter) && quota.amount > 0)
                counter.slowest.amount = std::min(counter.slowest.amount, quota.amount);
        }
    }
    for (const WindowCounter& counter : counters_) {
        if (std::find(tables_.begin(), tables_.end(), counter.table) == tables_.end()) tables_.push_back(counter.table);
    }
}

LimitState LocalLimit::limit_state() const {
    return {spec_->name, spec_->keyed_by, shared_, tables_};
}

std::size_t LocalLimit::key_count() const {
    std::size_t count = 0;
    for (const auto& table : tables_) count += table->key_count;
    return count;
}

bool LocalLimit::reserve_key(const WindowCounter& counter, bool regardless) const {
    ++counter.table->key_count;
    if (regardless || (key_count() <= spec_->max_keys && shared_->bans.size() < spec_->max_keys)) return true;
    --counter.table->key_count;
    return false;
}

bool LocalLimit::make_room(Moment now) const {
    if (shared_->bans.size() >= spec_->max_keys) {
        shared_->bans.sweep(now.steady);
        if (shared_->bans.size() >= spec_->max_keys) return false;
    }
    if (key_count() < spec_->max_keys) return true;
    // A key of a `concurrent` limit is there only while it holds a slot.
    if (spec_->algorithm == Algorithm::concurrent) return false;

    const std::uint32_t draw = ++shared_->samples_taken * 2'654'435'761U;
    std::optional<Victim> victim;
    for (const WindowCounter& counter : counters_) sample_keys(counter, draw, now, victim);
    if (victim && erase_key(*victim->table, victim->key) && victim->spent > 0) ++shared_->evictions;
    // Without a victim, other threads are between counting their keys and inserting them.
    return true;
}

void LocalLimit::reset(const KeyHash& key) const {
    shared_->bans.lift(key);
    if (spec_->algorithm == Algorithm::concurrent) return;
    for (const auto& table : tables_) erase_key(*table, key);
}

}  // namespace headgate
