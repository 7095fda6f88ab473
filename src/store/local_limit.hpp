#pragma once

#include <memory>
#include <string>
#include <vector>

#include "limit/meter.hpp"
#include "store/ban_list.hpp"
#include "store/table.hpp"

namespace headgate {

// What a limit keeps besides its tables, for as long as its name and `per` stay.
struct BansAndStats {
    BanList bans;
    std::atomic<std::uint64_t> evictions = 0;
    std::atomic<std::uint64_t> turned_away = 0;
    std::atomic<std::uint32_t> samples_taken = 0;
};

// All that a limit has counted: what passes from one set of rules to the next, and what the state file holds.
struct LimitState {
    std::string name;
    std::string keyed_by;
    std::shared_ptr<BansAndStats> shared;
    std::vector<std::shared_ptr<Table>> tables;
};

// A limit's algorithm and table for one of its windows.
struct WindowCounter {
    Window window;
    Meter meter;
    std::shared_ptr<Table> table;
    // The quota under which a key takes longest to recover. States do not say which plan they were charged by.
    Demand slowest;

    [[nodiscard]] Units spent_at_most(const CounterState& state, Moment now) const {
        return std::visit([&](const auto& kind) { return kind.spent(state, slowest, now); }, meter);
    }
};

// One limit of the rules in force, counted in this process's memory. Immutable, though its tables are not.
class LocalLimit {
public:
    // Goes on with those of the `earlier` tables that suit it. `spec` outlives it.
    LocalLimit(const LimitSpec& spec, const LimitState* earlier);

    [[nodiscard]] const LimitSpec& spec() const { return *spec_; }
    [[nodiscard]] BansAndStats& shared() const { return *shared_; }
    [[nodiscard]] const std::vector<WindowCounter>& counters() const { return counters_; }
    [[nodiscard]] LimitState limit_state() const;

    // For the window of one of its quotas.
    [[nodiscard]] const WindowCounter& counter(const Window& window) const {
        auto found = counters_.end() - 1;
        while (found != counters_.begin() && found->window != window) --found;
        return *found;
    }

    [[nodiscard]] std::size_t key_count() const;
    // Counts a key that is about to be inserted, unless that would pass `max_keys` and not `regardless`.
    [[nodiscard]] bool reserve_key(const WindowCounter& counter, bool regardless) const;
    // Evicts one key, if any may go. The caller holds no shard's lock.
    [[nodiscard]] bool make_room(Moment now) const;
    // Forgets what the key spent and lifts its ban.
    void reset(const KeyHash& key) const;

private:
    const LimitSpec* spec_;
    std::shared_ptr<BansAndStats> shared_;
    // Never empty.
    std::vector<WindowCounter> counters_;
    // Those of the counters, each once.
    std::vector<std::shared_ptr<Table>> tables_;
};

}  // namespace headgate
