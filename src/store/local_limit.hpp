#pragma once

#include <memory>
#include <string>
#include <vector>

#include "limit/meter.hpp"
#include "store/ban_list.hpp"
#include "store/table.hpp"

namespace headgate {

// What a limit keeps besides its tables, for as long as its name and `per` stay.
struct LimitBook {
    BanList bans;
    std::atomic<std::uint64_t> evictions = 0;
    std::atomic<std::uint64_t> turned_away = 0;
    std::atomic<std::uint32_t> samples_taken = 0;
};

// All that a limit has counted: what passes from one set of rules to the next, and what the state file holds.
struct Holdings {
    std::string name;
    std::string keyed_by;
    std::shared_ptr<LimitBook> book;
    std::vector<std::shared_ptr<Table>> tables;
};

// A limit's algorithm and table for one of its windows.
struct Gauge {
    Window window;
    Meter meter;
    std::shared_ptr<Table> table;
    // The quota under which a key takes longest to recover. Tallies do not say which plan they were charged by.
    Demand slowest;

    [[nodiscard]] Units spent_at_most(const Tally& tally, Moment now) const {
        return std::visit([&](const auto& kind) { return kind.spent(tally, slowest, now); }, meter);
    }
};

// One limit of the rules in force, counted in this process's memory. Immutable, though its tables are not.
class LocalLimit {
public:
    // Goes on with those of the `earlier` tables that suit it. `spec` outlives it.
    LocalLimit(const LimitSpec& spec, const Holdings* earlier);

    [[nodiscard]] const LimitSpec& spec() const { return *spec_; }
    [[nodiscard]] LimitBook& book() const { return *book_; }
    [[nodiscard]] const std::vector<Gauge>& gauges() const { return gauges_; }
    [[nodiscard]] Holdings holdings() const;

    // For the window of one of its quotas.
    [[nodiscard]] const Gauge& gauge(const Window& window) const {
        auto found = gauges_.end() - 1;
        while (found != gauges_.begin() && found->window != window) --found;
        return *found;
    }

    [[nodiscard]] std::size_t key_count() const;
    // Counts a key that is about to be inserted, unless that would pass `max_keys` and not `regardless`.
    [[nodiscard]] bool reserve_key(const Gauge& gauge, bool regardless) const;
    // Evicts one key, if any may go. The caller holds no shard's lock.
    [[nodiscard]] bool make_room(Moment now) const;
    // Forgets what the key spent and lifts its ban.
    void reset(const KeyHash& key) const;

private:
    const LimitSpec* spec_;
    std::shared_ptr<LimitBook> book_;
    // Never empty.
    std::vector<Gauge> gauges_;
    // Those of the gauges, each once.
    std::vector<std::shared_ptr<Table>> tables_;
};

}  // namespace headgate
