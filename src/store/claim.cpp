#include "store/claim.hpp"

#include <boost/container/small_vector.hpp>

namespace headgate {
namespace {

// How often a decision evicts and tries again while other threads take the room that it made.
constexpr int eviction_attempts = 64;

// Holds the shards of some claims. A decision that must wait does so in the order of their addresses.
class ShardLocks {
public:
    explicit ShardLocks(std::span<Claim> claims) : claims_{claims} {
        for (Claim& claim : claims) claim.shard = &claim.gauge->table->shard_of(claim.key);
        std::size_t taken = 0;
        while (taken < claims.size() && claims[taken].shard->lock.try_lock()) ++taken;
        if (taken < claims.size()) wait_in_order(taken);
    }
    ShardLocks(const ShardLocks&) = delete;
    ShardLocks& operator=(const ShardLocks&) = delete;
    ~ShardLocks() {
        for (Claim& claim : claims_) claim.shard->lock.unlock();
    }

private:
    void wait_in_order(std::size_t taken) {
        for (Claim& claim : claims_.first(taken)) claim.shard->lock.unlock();
        boost::container::small_vector<Shard*, 16> shards;
        for (Claim& claim : claims_) shards.push_back(claim.shard);
        std::sort(shards.begin(), shards.end(), std::less<>{});
        for (Shard* shard : shards) shard->lock.lock();
    }

    std::span<Claim> claims_;
};

const Tally& tally_of(const KeyEntry* entry) {
    static const Tally nothing;
    return entry != nullptr ? entry->tally : nothing;
}

Units unsettled_of(const Shard& shard, const KeyHash& key) {
    return shard.unsettled != nullptr ? tally_of(shard.unsettled->find(key)).total() : 0;
}

void add_unsettled(Shard& shard, const KeyHash& key, Units change) {
    if (shard.unsettled == nullptr) shard.unsettled = std::make_unique<KeyMap>();
    KeyEntry* entry = shard.unsettled->find(key);
    const Units total = tally_of(entry).total() + change;
    if (total > 0) {
        (entry != nullptr ? *entry : shard.unsettled->insert(key)).tally.assign({0, total});
    } else if (entry != nullptr) {
        shard.unsettled->erase(*entry);
    }
}

void assess_claim(Claim& claim, Moment now) {
    claim.entry = claim.shard->keys.find(claim.key);
    claim.charged = false;
    claim.key_reserved = false;
    claim.assessment = std::visit(
        [&](const auto& meter) { return assess(meter, tally_of(claim.entry), claim.demand, now); }, claim.gauge->meter);
    claim.outcome = {.allowed = claim.assessment.fits,
                     .limit = advertised(claim.limit->spec(), claim.demand),
                     .retry_after = claim.assessment.retry_after,
                     .delay = claim.assessment.delay};
}

void show_ban(Outcome& outcome, Duration left) {
    outcome.allowed = false;
    outcome.banned = true;
    outcome.retry_after = std::max(outcome.retry_after, left);
    outcome.delay = {};
}

// Refuses a key that is banned, and bans one that has earned it.
void apply_bans(Claim& claim, Moment now) {
    const LimitSpec& spec = claim.limit->spec();
    BanList& bans = claim.limit->book().bans;
    if (const Micros left = bans.time_left(claim.key, now.steady); left > 0) {
        return show_ban(claim.outcome, to_duration(left));
    }
    if (claim.outcome.allowed || spec.ban == Duration{} || bans.size() >= spec.max_keys) return;
    const Units unsettled = unsettled_of(*claim.shard, claim.key);
    if (unsettled > 0 && claim.assessment.spent - unsettled + claim.assessment.adds <= claim.demand.capacity) return;
    bans.add(claim.key, claim.key_text, now.steady + to_micros(spec.ban));
    show_ban(claim.outcome, spec.ban);
}

bool takes_charge(const Claim& claim) {
    return claim.outcome.allowed && claim.demand.cost > 0;
}

// Returns the claim for whose new key there is no room, having reserved nothing; else null.
// With `waive_dry_runs`, a dry run that has no room goes uncounted instead.
Claim* reserve_keys(std::span<Claim> claims, bool waive_dry_runs) {
    for (Claim& claim : claims) {
        if (claim.entry != nullptr || !takes_charge(claim)) continue;
        claim.key_reserved = claim.limit->reserve_key(*claim.gauge);
        if (claim.key_reserved || (waive_dry_runs && claim.limit->spec().dry_run)) continue;
        for (Claim& other : claims) {
            if (other.key_reserved) --other.gauge->table->key_count;
        }
        return &claim;
    }
    return nullptr;
}

template <class Kind>
void conclude(const Kind& meter, Claim& claim, bool admitted, Moment now) {
    Units spent = claim.assessment.spent;
    if (admitted && takes_charge(claim) && (claim.entry != nullptr || claim.key_reserved)) {
        if (claim.entry == nullptr) claim.entry = &claim.shard->keys.insert(claim.key);
        claim.mark = meter.charge(claim.entry->tally, claim.demand, now);
        claim.charged = true;
        claim.shard->note_change(*claim.entry);
        if (tracks_unsettled(claim.limit->spec())) add_unsettled(*claim.shard, claim.key, claim.demand.cost);
        spent += claim.assessment.adds;
    }
    Outcome& outcome = claim.outcome;
    if (outcome.banned && outcome.retry_after != never) {
        outcome.reset = outcome.retry_after;
        return;
    }
    outcome.remaining = outcome.banned ? 0 : std::clamp<Units>(claim.demand.capacity - spent, 0, outcome.limit);
    outcome.reset = until_reset(meter, tally_of(claim.entry), claim.demand, spent, now);
}

// Charges whether or not it fits. False if the key is new and the table full.
bool force_charge(Claim& claim, Shard& shard, Units cost, Moment now) {
    KeyEntry* entry = shard.keys.find(claim.key);
    if (entry == nullptr) {
        if (!claim.limit->reserve_key(*claim.gauge)) return false;
        entry = &shard.keys.insert(claim.key);
    }
    Demand demand = claim.demand;
    demand.cost = std::min(cost, Tally::max_value);
    claim.mark =
        std::visit([&](const auto& meter) { return meter.charge(entry->tally, demand, now); }, claim.gauge->meter);
    shard.note_change(*entry);
    return true;
}

void give_back(const Claim& claim, Shard& shard, Units amount, Moment now) {
    KeyEntry* entry = shard.keys.find(claim.key);
    if (entry == nullptr) return;
    Demand demand = claim.demand;
    demand.cost = amount;
    std::visit([&](const auto& meter) { meter.refund(entry->tally, demand, claim.mark, now); }, claim.gauge->meter);
    shard.note_change(*entry);
    if (!entry->tally.empty()) return;
    shard.keys.erase(*entry);
    --claim.gauge->table->key_count;
}

}  // namespace

Result decide_claims(std::span<Claim> claims, Intent intent, Moment now) {
    bool waive_dry_runs = false;
    for (int attempt = 0;; ++attempt) {
        Claim* homeless = nullptr;
        {
            const ShardLocks locks{claims};
            for (Claim& claim : claims) claim.shard->keys.prefetch(claim.key);
            bool allowed = true;
            for (Claim& claim : claims) {
                assess_claim(claim, now);
                apply_bans(claim, now);
                allowed = allowed && (claim.outcome.allowed || claim.limit->spec().dry_run);
            }
            const bool admitted = allowed && intent == Intent::charge;
            if (admitted) homeless = reserve_keys(claims, waive_dry_runs);
            if (homeless == nullptr) {
                for (Claim& claim : claims) {
                    std::visit([&](const auto& meter) { conclude(meter, claim, admitted, now); }, claim.gauge->meter);
                }
                return allowed ? Result::allowed : Result::limited;
            }
        }
        if (attempt < eviction_attempts && homeless->limit->make_room(now)) continue;
        ++homeless->limit->book().turned_away;
        if (!homeless->limit->spec().dry_run) return Result::unavailable;
        waive_dry_runs = true;
    }
}

void settle_claim(const Claim& claim, Units cost, Moment now) {
    const Units charged = claim.demand.cost;
    const bool was_unsettled = tracks_unsettled(claim.limit->spec());
    if (cost == charged && !was_unsettled) return;

    Shard& shard = claim.gauge->table->shard_of(claim.key);
    std::unique_lock lock{shard.lock};
    if (was_unsettled) add_unsettled(shard, claim.key, -charged);
    if (cost < charged) give_back(claim, shard, charged - std::max<Units>(cost, 0), now);
    if (cost <= charged) return;

    // The excess is charged now, since the window of the reserve may be over.
    Claim excess = claim;
    for (int attempt = 0; !force_charge(excess, shard, cost - charged, now); ++attempt) {
        lock.unlock();
        if (attempt == eviction_attempts || !claim.limit->make_room(now)) return;
        lock.lock();
    }
}

void mirror_claim(Claim& claim, Units remaining, Moment now) {
    const Algorithm algorithm = claim.limit->spec().algorithm;
    Shard& shard = claim.gauge->table->shard_of(claim.key);
    claim.charged = false;
    if (claim.demand.capacity == 0) return;
    const std::lock_guard lock{shard.lock};
    if (algorithm != Algorithm::concurrent && algorithm != Algorithm::distinct) {
        const Tally& tally = tally_of(shard.keys.find(claim.key));
        const Units spent =
            std::visit([&](const auto& meter) { return meter.spent(tally, claim.demand, now); }, claim.gauge->meter);
        const Units room = std::max<Units>(0, claim.demand.capacity - spent);
        claim.demand.cost = std::min(claim.demand.cost, room);
        if (const Units others = room - claim.demand.cost - remaining; others > 0)
            force_charge(claim, shard, others, now);
    }
    claim.charged = claim.demand.cost > 0 && force_charge(claim, shard, claim.demand.cost, now);
    if (claim.charged && tracks_unsettled(claim.limit->spec())) add_unsettled(shard, claim.key, claim.demand.cost);
}

Outcome read_claim(const Claim& claim, Moment now) {
    Claim reading = claim;
    reading.demand.cost = 0;
    const ShardLocks locks{{&reading, 1}};
    assess_claim(reading, now);
    reading.outcome.retry_after = {};
    if (const Micros left = claim.limit->book().bans.time_left(claim.key, now.steady); left > 0) {
        show_ban(reading.outcome, to_duration(left));
    }
    std::visit([&](const auto& meter) { conclude(meter, reading, false, now); }, claim.gauge->meter);
    return reading.outcome;
}

}  // namespace headgate
