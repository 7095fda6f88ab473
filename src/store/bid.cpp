#include "store/bid.hpp"

#include <boost/container/small_vector.hpp>

namespace headgate {
namespace {

// A new key that has evicted this many goes in anyway: other threads took the room, or `max_keys` was just lowered.
constexpr int eviction_attempts = 8;

// Holds the shards of some bids. A decision that must wait does so in the order of their addresses.
class ShardLocks {
public:
    explicit ShardLocks(std::span<Bid> bids) : bids_{bids} {
        for (Bid& bid : bids) bid.shard = &bid.gauge->table->shard_of(bid.key);
        std::size_t taken = 0;
        while (taken < bids.size() && bids[taken].shard->lock.try_lock()) ++taken;
        if (taken < bids.size()) wait_in_order(taken);
    }
    ShardLocks(const ShardLocks&) = delete;
    ShardLocks& operator=(const ShardLocks&) = delete;
    ~ShardLocks() {
        for (Bid& bid : bids_) bid.shard->lock.unlock();
    }

private:
    [[gnu::noinline]] void wait_in_order(std::size_t taken) {
        for (Bid& bid : bids_.first(taken)) bid.shard->lock.unlock();
        boost::container::small_vector<Shard*, 16> shards;
        for (Bid& bid : bids_) shards.push_back(bid.shard);
        std::sort(shards.begin(), shards.end(), std::less<>{});
        for (Shard* shard : shards) shard->lock.lock();
    }

    std::span<Bid> bids_;
};

const Tally no_tally;

const Tally& tally_of(const KeyEntry* entry) {
    return entry != nullptr ? entry->tally : no_tally;
}

Units unsettled_of(const Shard& shard, const KeyHash& key) {
    return shard.unsettled != nullptr ? tally_of(shard.unsettled->find(key)).total() : 0;
}

[[gnu::noinline]] void add_unsettled(Shard& shard, const KeyHash& key, Units change) {
    if (shard.unsettled == nullptr) shard.unsettled = std::make_unique<KeyMap>();
    KeyEntry* entry = shard.unsettled->find(key);
    const Units total = tally_of(entry).total() + change;
    if (total > 0) {
        (entry != nullptr ? *entry : shard.unsettled->insert(key)).tally.assign({0, total});
    } else if (entry != nullptr) {
        shard.unsettled->erase(*entry);
    }
}

// Each step asks for all its memory before the next waits for any, so that the cache misses overlap.
void find_entries(std::span<Bid> bids) {
    for (Bid& bid : bids) bid.shard->keys.prefetch(bid.key);
    for (Bid& bid : bids) {
        bid.entry = bid.shard->keys.find(bid.key);
        if (bid.entry != nullptr) bid.entry->tally.prefetch();
    }
}

void assess_bid(Bid& bid, Moment now) {
    bid.charged = bid.newly_banned = false;
    bid.key_reserved = false;
    bid.assessment = std::visit([&](const auto& meter) { return assess(meter, tally_of(bid.entry), bid.demand, now); },
                                bid.gauge->meter);
    bid.outcome = {.allowed = bid.assessment.fits,
                   .limit = advertised(bid.limit->spec(), bid.demand),
                   .retry_after = bid.assessment.retry_after,
                   .delay = bid.assessment.delay};
}

void show_ban(Outcome& outcome, Duration left) {
    outcome.allowed = false;
    outcome.banned = true;
    outcome.retry_after = std::max(outcome.retry_after, left);
    outcome.delay = {};
}

// Refuses a key that is banned, and bans one that has earned it.
void apply_bans(Bid& bid, Moment now) {
    const LimitSpec& spec = bid.limit->spec();
    BanList& bans = bid.limit->book().bans;
    if (const Micros left = bans.time_left(bid.key, now.steady); left > 0) {
        return show_ban(bid.outcome, to_duration(left));
    }
    if (bid.outcome.allowed || spec.ban == Duration{} || bans.size() >= spec.max_keys) return;
    const Units unsettled = unsettled_of(*bid.shard, bid.key);
    if (unsettled > 0 && bid.assessment.spent - unsettled + bid.assessment.adds <= bid.demand.capacity) return;
    bans.add(bid.key, bid.key_text, now.steady + to_micros(spec.ban));
    bid.newly_banned = true;
    show_ban(bid.outcome, spec.ban);
}

bool takes_charge(const Bid& bid) {
    return bid.outcome.allowed && bid.demand.cost > 0;
}

// Returns the bid for whose new key there is no room, having reserved nothing; else null.
// With `waive_dry_runs`, a dry run that has no room goes uncounted instead.
Bid* reserve_keys(std::span<Bid> bids, bool waive_dry_runs) {
    for (Bid& bid : bids) {
        if (bid.entry != nullptr || !takes_charge(bid)) continue;
        bid.key_reserved = bid.limit->reserve_key(*bid.gauge, bid.evictions >= eviction_attempts);
        if (bid.key_reserved || (waive_dry_runs && bid.limit->spec().dry_run)) continue;
        for (Bid& other : bids) {
            if (other.key_reserved) --other.gauge->table->key_count;
        }
        return &bid;
    }
    return nullptr;
}

template <class Kind>
void conclude(const Kind& meter, Bid& bid, bool admitted, Moment now) {
    Units spent = bid.assessment.spent;
    if (admitted && takes_charge(bid) && (bid.entry != nullptr || bid.key_reserved)) {
        if (bid.entry == nullptr) bid.entry = &bid.shard->keys.insert(bid.key);
        bid.mark = meter.charge(bid.entry->tally, bid.demand, now);
        bid.charged = true;
        bid.shard->note_change(*bid.entry);
        if (tracks_unsettled(bid.limit->spec())) add_unsettled(*bid.shard, bid.key, bid.demand.cost);
        spent += bid.assessment.adds;
    }
    Outcome& outcome = bid.outcome;
    if (outcome.banned && outcome.retry_after != never) {
        outcome.reset = outcome.retry_after;
        return;
    }
    outcome.remaining = outcome.banned ? 0 : std::clamp<Units>(bid.demand.capacity - spent, 0, outcome.limit);
    outcome.reset = until_reset(meter, tally_of(bid.entry), bid.demand, spent, now);
}

Units spent_in(Shard& shard, const Bid& bid, Moment now) {
    const Tally& tally = tally_of(shard.keys.find(bid.key));
    return std::visit([&](const auto& meter) { return meter.spent(tally, bid.demand, now); }, bid.gauge->meter);
}

// Charges whether or not it fits. False if the key is new and the table full.
bool force_charge(Bid& bid, Shard& shard, Units cost, Moment now) {
    KeyEntry* entry = shard.keys.find(bid.key);
    if (entry == nullptr) {
        if (!bid.limit->reserve_key(*bid.gauge, bid.evictions >= eviction_attempts)) return false;
        entry = &shard.keys.insert(bid.key);
    }
    Demand demand = bid.demand;
    demand.cost = std::min(cost, Tally::max_value);
    bid.mark = std::visit([&](const auto& meter) { return meter.charge(entry->tally, demand, now); }, bid.gauge->meter);
    shard.note_change(*entry);
    return true;
}

void give_back(const Bid& bid, Shard& shard, Units amount, Moment now) {
    KeyEntry* entry = shard.keys.find(bid.key);
    if (entry == nullptr) return;
    Demand demand = bid.demand;
    demand.cost = amount;
    std::visit([&](const auto& meter) { meter.refund(entry->tally, demand, bid.mark, now); }, bid.gauge->meter);
    shard.note_change(*entry);
    if (!entry->tally.empty()) return;
    shard.keys.erase(*entry);
    --bid.gauge->table->key_count;
}

}  // namespace

[[gnu::flatten]] Result decide_bids(std::span<Bid> bids, Intent intent, Moment now) {
    bool waive_dry_runs = false;
    for (Bid& bid : bids) bid.evictions = 0;
    for (;;) {
        Bid* homeless = nullptr;
        {
            const ShardLocks locks{bids};
            find_entries(bids);
            bool allowed = true;
            for (Bid& bid : bids) {
                assess_bid(bid, now);
                apply_bans(bid, now);
                allowed = allowed && (bid.outcome.allowed || bid.limit->spec().dry_run);
            }
            const bool admitted = allowed && intent == Intent::charge;
            if (admitted) homeless = reserve_keys(bids, waive_dry_runs);
            if (homeless == nullptr) {
                for (Bid& bid : bids) {
                    std::visit([&](const auto& meter) { conclude(meter, bid, admitted, now); }, bid.gauge->meter);
                }
                return allowed ? Result::allowed : Result::limited;
            }
        }
        ++homeless->evictions;
        if (homeless->limit->make_room(now)) continue;
        ++homeless->limit->book().turned_away;
        if (!homeless->limit->spec().dry_run) return Result::unavailable;
        waive_dry_runs = true;
    }
}

void settle_bid(const Bid& bid, Units cost, Moment now) {
    const Units charged = bid.demand.cost;
    const bool was_unsettled = tracks_unsettled(bid.limit->spec());
    if (cost == charged && !was_unsettled) return;

    Shard& shard = bid.gauge->table->shard_of(bid.key);
    std::unique_lock lock{shard.lock};
    if (was_unsettled) add_unsettled(shard, bid.key, -charged);
    if (cost < charged) give_back(bid, shard, charged - std::max<Units>(cost, 0), now);
    if (cost <= charged) return;

    // The excess is charged now, since the window of the reserve may be over.
    Bid excess = bid;
    for (excess.evictions = 0; !force_charge(excess, shard, cost - charged, now); ++excess.evictions) {
        lock.unlock();
        if (!bid.limit->make_room(now)) return;
        lock.lock();
    }
}

void mirror_bid(Bid& bid, Units remaining, Moment now) {
    const Algorithm algorithm = bid.limit->spec().algorithm;
    Shard& shard = bid.gauge->table->shard_of(bid.key);
    bid.charged = false;
    if (bid.demand.capacity == 0) return;
    const std::lock_guard lock{shard.lock};
    if (algorithm != Algorithm::concurrent && algorithm != Algorithm::distinct) {
        const Units room = std::max<Units>(0, bid.demand.capacity - spent_in(shard, bid, now));
        bid.demand.cost = std::min(bid.demand.cost, room);
        if (const Units others = room - bid.demand.cost - remaining; others > 0) force_charge(bid, shard, others, now);
    }
    bid.charged = bid.demand.cost > 0 && force_charge(bid, shard, bid.demand.cost, now);
    if (bid.charged && tracks_unsettled(bid.limit->spec())) add_unsettled(shard, bid.key, bid.demand.cost);
}

Units spent_on(const Bid& bid, Moment now) {
    Shard& shard = bid.gauge->table->shard_of(bid.key);
    const std::lock_guard lock{shard.lock};
    return spent_in(shard, bid, now);
}

Outcome read_bid(const Bid& bid, Moment now) {
    Bid reading = bid;
    reading.demand.cost = 0;
    const ShardLocks locks{{&reading, 1}};
    find_entries({&reading, 1});
    assess_bid(reading, now);
    reading.outcome.retry_after = {};
    if (const Micros left = bid.limit->book().bans.time_left(bid.key, now.steady); left > 0) {
        show_ban(reading.outcome, to_duration(left));
    }
    std::visit([&](const auto& meter) { conclude(meter, reading, false, now); }, bid.gauge->meter);
    return reading.outcome;
}

}  // namespace headgate
