#include "redis/local_fallback.hpp"

#include "redis/ban_index.hpp"

namespace headgate {
namespace {

// For each worker. What is spent on further keys during an outage is limited here but never reported.
constexpr std::size_t max_backlog = 100'000;
constexpr std::size_t reports_at_once = 256;

}  // namespace

void LocalFallback::prepare(RedisCharge& charge) const {
    const Units nodes = batcher_.channel().fleet().nodes.load(std::memory_order_relaxed);
    Demand& share = charge.local.demand;
    share.amount = divide_up(charge.item.demand.amount, nodes);
    share.capacity = divide_up(charge.item.demand.capacity, nodes);
    charge.local.key_text = charge.key;
}

void LocalFallback::mirror(RedisCharge& charge, Moment now) const {
    if (!charge.fleet_room) return;
    LocalCharge& local = charge.local;
    BanList& bans = local.limit->shared().bans;
    const bool was_banned = bans.time_left(local.key, now.steady) > 0;
    if (charge.outcome.banned && !was_banned && bans.size() < charge.spec().max_keys) {
        bans.add(local.key, charge.key, now.steady + to_micros(charge.banned_for));
    } else if (!charge.outcome.banned && was_banned) {
        bans.lift(local.key);
    }
    prepare(charge);
    if (charge.source == RedisCharge::Source::none) local.demand.cost = 0;
    mirror_locally(local, *charge.fleet_room, now);
}

void LocalFallback::adopt(RedisCharge& charge) {
    const Demand& demand = charge.item.demand;
    Outcome& outcome = charge.outcome = charge.local.outcome;
    outcome.limit = advertised(charge.spec(), demand);
    // What is too much for a share may pass once Redis is back.
    if (outcome.retry_after == never && demand.capacity > 0 && demand.cost <= demand.capacity) {
        outcome.retry_after = std::chrono::seconds{1};
    }
    if (charge.local.charged) charge.source = RedisCharge::Source::fallback;
    const bool has_spent = charge.local.charged && !charge.item.rule->holds_slots();
    const bool has_earned_ban = charge.local.newly_banned;
    if (!has_spent && !has_earned_ban) return;
    if (Unreported* entry = unreported_of(charge)) {
        if (has_spent) entry->units = std::min(entry->units + demand.cost, CounterState::max_value);
        if (has_earned_ban) entry->banned_key = charge.key;
    }
}

void LocalFallback::settle(RedisCharge& charge, Units cost, Moment now) {
    LocalCharge& local = charge.local;
    if (!std::exchange(local.charged, false)) return;
    const Units change = cost - charge.item.demand.cost;
    if (charge.source != RedisCharge::Source::fallback) {
        // A copy never runs deep into debt, since the fleet's counter refills faster than this share of it.
        return settle_locally(local, std::min(cost, change > 0 ? local.demand.capacity : local.demand.cost), now);
    }
    settle_locally(local, cost, now);
    if (change == 0 || charge.item.rule->holds_slots()) return;
    if (Unreported* entry = unreported_of(charge))
        entry->units = std::clamp<Units>(entry->units + change, 0, CounterState::max_value);
}

LocalFallback::Unreported* LocalFallback::unreported_of(RedisCharge& charge) {
    const CounterId id{charge.local.counter->table.get(), charge.local.key, charge.local.demand.member};
    if (const auto found = backlog_.find(id); found != backlog_.end()) return &found->second;
    if (backlog_.size() == max_backlog) {
        ++batcher_.channel().fleet().unreported_keys;
        return nullptr;
    }
    return &(backlog_[id] = {charge.item.rule->shared_from_this(), charge.addressed(), charge.local});
}

void LocalFallback::report() {
    if (reports_in_flight_ > 0 || !batcher_.channel().reaches_any_server()) return;
    for (const auto& [id, entry] : backlog_) {
        if (batcher_.can_reach(entry.item.key)) reporting_.push_back(id);
    }
    report_some();
}

void LocalFallback::report_some() {
    const RedisBatcher::OnAnswers go_on = [this](std::span<const RedisAnswer> /*answers*/) {
        if (--reports_in_flight_ == 0) report_some();
    };
    for (; !reporting_.empty() && reports_in_flight_ < reports_at_once; reporting_.pop_back()) {
        const auto found = backlog_.find(reporting_.back());
        if (!batcher_.can_reach(found->second.item.key)) continue;
        if (report_entry(found->second, go_on)) ++reports_in_flight_;
        backlog_.erase(found);
    }
}

bool LocalFallback::report_entry(Unreported& entry, const RedisBatcher::OnAnswers& on_answers) {
    const Moment now = entry.rule->limits().moment(batcher_.channel().loop().now());
    RedisItem& item = entry.item;
    item.demand.cost = 0;
    if (const Micros left = entry.local.limit->shared().bans.time_left(entry.local.key, now.steady);
        entry.banned_key && left > 0) {
        item.other = left;
        batcher_.submit(RedisVerb::ban, item);
        index_ban(batcher_.channel(), entry.rule->spec().name, *entry.banned_key, to_duration(left));
    }
    // What has come free again during the outage is no longer owed.
    item.other = std::min(entry.units, spent_on(entry.local, now));
    if (entry.rule->spec().algorithm == Algorithm::distinct) item.other = std::min<Units>(item.other, 1);
    return item.other > 0 && batcher_.submit(RedisVerb::settle, item, on_answers);
}

}  // namespace headgate
