#include "redis/stand_in.hpp"

#include "redis/ban_index.hpp"

namespace headgate {
namespace {

// For each worker. What is spent on further keys during an outage is limited here but never reported.
constexpr std::size_t max_backlog = 100'000;
constexpr std::size_t reports_at_once = 256;

}  // namespace

void StandIn::aim(Portion& portion) const {
    const Units nodes = batcher_.channel().fleet().nodes.load(std::memory_order_relaxed);
    Demand& share = portion.bid.demand;
    share.amount = divide_up(portion.item.demand.amount, nodes);
    share.capacity = divide_up(portion.item.demand.capacity, nodes);
    portion.bid.key_text = portion.key;
}

void StandIn::mirror(Portion& portion, Moment now) const {
    if (!portion.fleet_room) return;
    Bid& bid = portion.bid;
    BanList& bans = bid.limit->book().bans;
    const bool was_banned = bans.time_left(bid.key, now.steady) > 0;
    if (portion.outcome.banned && !was_banned && bans.size() < portion.spec().max_keys) {
        bans.add(bid.key, portion.key, now.steady + to_micros(portion.banned_for));
    } else if (!portion.outcome.banned && was_banned) {
        bans.lift(bid.key);
    }
    aim(portion);
    if (portion.source == Portion::Source::none) bid.demand.cost = 0;
    mirror_bid(bid, *portion.fleet_room, now);
}

void StandIn::adopt(Portion& portion) {
    const Demand& demand = portion.item.demand;
    Outcome& outcome = portion.outcome = portion.bid.outcome;
    outcome.limit = advertised(portion.spec(), demand);
    // What is too much for a share may pass once Redis is back.
    if (outcome.retry_after == never && demand.capacity > 0 && demand.cost <= demand.capacity) {
        outcome.retry_after = std::chrono::seconds{1};
    }
    if (portion.bid.charged) portion.source = Portion::Source::stand_in;
    const bool has_spent = portion.bid.charged && !portion.item.rule->holds_slots();
    const bool has_earned_ban = portion.bid.newly_banned;
    if (!has_spent && !has_earned_ban) return;
    if (Debt* debt = debt_of(portion)) {
        if (has_spent) debt->units = std::min(debt->units + demand.cost, Tally::max_value);
        if (has_earned_ban) debt->banned_key = portion.key;
    }
}

void StandIn::settle(Portion& portion, Units cost, Moment now) {
    Bid& bid = portion.bid;
    if (!std::exchange(bid.charged, false)) return;
    const Units change = cost - portion.item.demand.cost;
    if (portion.source != Portion::Source::stand_in) {
        // A copy never runs deep into debt, since the fleet's counter refills faster than this share of it.
        return settle_bid(bid, std::min(cost, change > 0 ? bid.demand.capacity : bid.demand.cost), now);
    }
    settle_bid(bid, cost, now);
    if (change == 0 || portion.item.rule->holds_slots()) return;
    if (Debt* debt = debt_of(portion)) debt->units = std::clamp<Units>(debt->units + change, 0, Tally::max_value);
}

StandIn::Debt* StandIn::debt_of(Portion& portion) {
    const CounterId id{portion.bid.gauge->table.get(), portion.bid.key, portion.bid.demand.member};
    if (const auto found = backlog_.find(id); found != backlog_.end()) return &found->second;
    if (backlog_.size() == max_backlog) {
        ++batcher_.channel().fleet().unreported_keys;
        return nullptr;
    }
    return &(backlog_[id] = {portion.item.rule->shared_from_this(), portion.addressed(), portion.bid});
}

void StandIn::report() {
    if (reports_in_flight_ > 0 || !batcher_.channel().reaches_any_server()) return;
    for (const auto& [id, debt] : backlog_) {
        if (batcher_.can_reach(debt.item.key)) reporting_.push_back(id);
    }
    report_some();
}

void StandIn::report_some() {
    const RedisBatcher::OnAnswers go_on = [this](std::span<const RedisAnswer> /*answers*/) {
        if (--reports_in_flight_ == 0) report_some();
    };
    for (; !reporting_.empty() && reports_in_flight_ < reports_at_once; reporting_.pop_back()) {
        const auto found = backlog_.find(reporting_.back());
        if (!batcher_.can_reach(found->second.item.key)) continue;
        if (report_debt(found->second, go_on)) ++reports_in_flight_;
        backlog_.erase(found);
    }
}

bool StandIn::report_debt(Debt& debt, const RedisBatcher::OnAnswers& on_answers) {
    const Moment now = debt.rule->limits().moment(batcher_.channel().loop().now());
    RedisItem& item = debt.item;
    item.demand.cost = 0;
    if (const Micros left = debt.bid.limit->book().bans.time_left(debt.bid.key, now.steady);
        debt.banned_key && left > 0) {
        item.other = left;
        batcher_.submit(RedisVerb::ban, item);
        index_ban(batcher_.channel(), debt.rule->spec().name, *debt.banned_key, to_duration(left));
    }
    // What has come free again during the outage is no longer owed.
    item.other = std::min(debt.units, spent_on(debt.bid, now));
    if (debt.rule->spec().algorithm == Algorithm::distinct) item.other = std::min<Units>(item.other, 1);
    return item.other > 0 && batcher_.submit(RedisVerb::settle, item, on_answers);
}

}  // namespace headgate
