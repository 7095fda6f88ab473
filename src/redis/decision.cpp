#include "redis/decision.hpp"

#include "redis/ban_index.hpp"
#include "redis/redis_worker.hpp"

namespace headgate {
namespace {

constexpr std::size_t not_asked = std::numeric_limits<std::size_t>::max();
constexpr std::size_t to_be_asked = not_asked - 1;

}  // namespace

bool SharedDecision::begin(std::shared_ptr<const Rulebook> rulebook, Admission& admission, Instant now) {
    rulebook_ = std::move(rulebook);
    admission_ = &admission;
    unavailable_ = false;
    portion_count_ = admission.charges->size();
    if (portions_.size() < portion_count_) portions_.resize(portion_count_);
    for (std::size_t i = 0; i < portion_count_; ++i) prepare(portions_[i], (*admission.charges)[i]);
    reserve(now);
    if (parts_awaited_ > 0) return false;
    conclude(now);
    return true;
}

void SharedDecision::prepare(Portion& portion, const Charge& charge) {
    const LocalLimits& limits = *rulebook_->limits;
    Bid& bid = portion.bid;
    limits.aim(bid, charge.limit, *charge.quota, charge.cost);
    portion.key = charge.key;
    bid.key = limits.hasher.key(charge.key);
    bid.key_text = portion.key;
    bid.charged = false;

    portion.item = {.demand = bid.demand};
    portion.has_digest = portion.unanswered = false;
    portion.source = Source::none;
    portion.fleet_room.reset();
    const Units limit = advertised(portion.spec(), bid.demand);
    portion.outcome = {.limit = limit, .remaining = limit};

    const bool is_distinct = portion.spec().algorithm == Algorithm::distinct;
    if (is_distinct) bid.demand.member = limits.hasher.member(charge.member);
    const auto& rules = rulebook_->rules[charge.limit];
    if (rules.empty()) return;
    portion.item.rule = rules[static_cast<std::size_t>(bid.gauge - bid.limit->gauges().data())].get();
    if (is_distinct) portion.item.demand.member = member_number(charge.member);
    if (portion.item.rule->holds_slots()) portion.item.demand.member = worker_.slots().new_name();
}

// Once the request is refused, the other limits are still asked, since the reply must name every one that refuses.
Intent SharedDecision::intent() {
    const auto all = portions();
    const bool is_refused = std::any_of(all.begin(), all.end(), [](const Portion& each) { return each.refuses(); });
    return is_refused || unavailable_ ? Intent::inspect : Intent::charge;
}

void SharedDecision::reserve(Instant now) {
    decide_in_memory([](const Portion& portion) { return portion.item.rule == nullptr; }, now);
    if (unavailable_) return;

    Leases& leases = worker_.leases();
    asked_with_.assign(portion_count_, not_asked);
    needs_lease_.clear();
    for (std::size_t i = 0; i < portion_count_; ++i) {
        Portion& portion = portions_[i];
        if (portion.item.rule == nullptr) continue;
        if (portion.spec().sync != Sync::background || !leases.has_room_for(portion)) {
            asked_with_[i] = to_be_asked;
        } else if (!leases.serve(portion, intent(), now.steady)) {
            needs_lease_.push_back(&portion);
        }
    }
    for (Portion* portion : needs_lease_) {
        if (intent() == Intent::inspect) break;
        portion->unanswered = !leases.wait(
            *portion, [this] { take_part(); }, now.steady);
        if (!portion->unanswered) ++parts_awaited_;
    }
    for (std::size_t i = 0; i < portion_count_; ++i) {
        if (asked_with_[i] == to_be_asked) ask_redis(i);
    }
}

template <class Predicate>
void SharedDecision::decide_in_memory(Predicate is_chosen, Instant now) {
    bids_.clear();
    for (const Portion& portion : portions()) {
        if (is_chosen(portion)) bids_.push_back(portion.bid);
    }
    if (bids_.empty()) return;
    if (decide_bids(bids_, intent(), moment(now)) == Result::unavailable) {
        unavailable_ = true;
        return;
    }
    auto bid = bids_.begin();
    for (Portion& portion : portions()) {
        if (!is_chosen(portion)) continue;
        portion.bid = *bid++;
        if (portion.item.rule != nullptr) {
            worker_.stand_in().adopt(portion);
        } else {
            portion.outcome = portion.bid.outcome;
            if (portion.bid.charged) portion.source = Source::memory;
        }
    }
}

// Asks for the portion `first`, and for the later ones in its Cluster slot.
void SharedDecision::ask_redis(std::size_t first) {
    RedisBatcher& batcher = worker_.batcher();
    const ClusterSlot slot = batcher.slot_of(portions_[first].addressed().key);
    items_.clear();
    for (std::size_t i = first; i < portion_count_; ++i) {
        if (asked_with_[i] != to_be_asked || batcher.slot_of(portions_[i].addressed().key) != slot) continue;
        asked_with_[i] = first;
        items_.push_back(portions_[i].item);
    }
    const RedisVerb verb = intent() == Intent::charge ? RedisVerb::decide : RedisVerb::inspect;
    const bool is_sent = batcher.submit(verb, items_, [this, first](auto answers) { take_answers(first, answers); });
    if (is_sent) ++parts_awaited_;
    for (std::size_t i = first; i < portion_count_; ++i) {
        if (asked_with_[i] == first) portions_[i].unanswered = !is_sent;
    }
}

void SharedDecision::take_answers(std::size_t first, std::span<const RedisAnswer> answers) {
    const SteadyTime now = worker_.loop().recent();
    auto answer = answers.begin();
    for (std::size_t i = first; i < portion_count_; ++i) {
        if (asked_with_[i] != first) continue;
        Portion& portion = portions_[i];
        RedisItem& item = portion.item;
        if (answers.empty()) {
            portion.unanswered = true;
            if (!item.rule->holds_slots()) continue;
            // The script may have run after all.
            worker_.slots().free(item, now);
            item.demand.member = worker_.slots().new_name();
            continue;
        }
        portion.outcome = answer->outcome(portion.spec(), item.demand);
        portion.fleet_room = std::max<Units>(0, item.demand.capacity - answer->spent);
        portion.banned_for = answer->banned_for;
        item.mark = answer->mark;
        if (answer->charged) portion.source = Source::redis;
        if (answer->charged && item.rule->holds_slots()) worker_.slots().hold(item, true, now);
        if (answer->newly_banned) index_ban(worker_.channel(), portion.spec().name, portion.key, answer->banned_for);
        ++answer;
    }
    take_part();
}

void SharedDecision::take_part() {
    if (--parts_awaited_ > 0) return;
    Admission* const admission = admission_;
    conclude(worker_.loop().now());
    if (admission != nullptr) admission->on_decided();
}

void SharedDecision::apply_failure_policy(Instant now) {
    const auto all = portions();
    const auto is_unanswered = [](const Portion& portion) { return portion.unanswered; };
    if (std::none_of(all.begin(), all.end(), is_unanswered)) return;
    Fleet& fleet = worker_.channel().fleet();
    ++fleet.decided_without;
    if (fleet.settings.on_failure == OnRedisFailure::reject && intent() == Intent::charge) {
        unavailable_ = std::any_of(all.begin(), all.end(),
                                   [](const Portion& each) { return each.unanswered && !each.spec().dry_run; });
    }
    if (fleet.settings.on_failure != OnRedisFailure::local) return;

    for (Portion& portion : all) {
        if (portion.unanswered) worker_.stand_in().aim(portion);
    }
    decide_in_memory(is_unanswered, now);
    for (Portion& portion : all) {
        if (portion.source == Source::stand_in && portion.item.rule->holds_slots()) {
            worker_.slots().hold(portion.addressed(), false, now.steady);
        }
    }
}

void SharedDecision::conclude(Instant now) {
    if (admission_ != nullptr) apply_failure_policy(now);
    const bool is_admitted = admission_ != nullptr && intent() == Intent::charge;
    const bool mirrors = worker_.channel().fleet().settings.on_failure == OnRedisFailure::local;
    for (Portion& portion : portions()) {
        if (!is_admitted && portion.source != Source::none) {
            const Units cost = portion.item.demand.cost;
            portion.outcome.remaining = std::min(portion.outcome.remaining + cost, portion.outcome.limit);
            if (portion.fleet_room) *portion.fleet_room += cost;
            close(portion, 0, now);
        }
        if (mirrors && !portion.unanswered) worker_.stand_in().mirror(portion, moment(now));
    }
    if (admission_ != nullptr) {
        write_verdict(is_admitted ? Result::allowed : unavailable_ ? Result::unavailable : Result::limited, now);
    }
    admission_ = nullptr;
    if (!is_admitted) retire();
}

void SharedDecision::write_verdict(Result result, Instant now) {
    const auto all = portions();
    const bool was_counted = worker_.channel().fleet().settings.on_failure == OnRedisFailure::local ||
                             std::any_of(all.begin(), all.end(), [](const Portion& each) { return !each.unanswered; });
    Verdict& verdict = admission_->verdict;
    verdict.result = result;
    verdict.queued = false;
    verdict.outcomes.clear();
    if (result != Result::unavailable && was_counted) {
        for (const Portion& portion : all) verdict.outcomes.push_back(portion.outcome);
    }
    const Charges& charges = *admission_->charges;
    sum_up(verdict, charges, *rulebook_->limits->specs);
    if (result != Result::allowed) return;

    std::vector<Receipt>& receipts = admission_->ticket.issue(*this);
    for (std::uint32_t i = 0; i < portion_count_; ++i) {
        if (all[i].source == Source::none) continue;
        receipts.push_back({i, charges[i].limit, charges[i].quota, all[i].item.demand.cost, now});
    }
}

void SharedDecision::close(Portion& portion, Units cost, Instant now) {
    const Source source = portion.source;
    if (source == Source::none) return;
    RedisItem& item = portion.item;
    if (source == Source::memory) {
        settle_bid(portion.bid, cost, moment(now));
    } else {
        worker_.stand_in().settle(portion, cost, moment(now));
        if (item.rule->holds_slots()) {
            worker_.slots().free(item, now.steady);
        } else if (source == Source::redis && (cost != item.demand.cost || tracks_unsettled(portion.spec()))) {
            item.other = cost;
            worker_.batcher().submit(RedisVerb::settle, item);
        } else if ((source == Source::lease || source == Source::advance) && cost == 0) {
            worker_.leases().give_back(portion);
        }
    }
    portion.source = Source::none;
}

void SharedDecision::retire() {
    rulebook_.reset();
    worker_.recycle(*this);
}

void SharedDecision::settle(const Receipt& receipt, Units cost, Instant now) {
    Portion& portion = portions_[receipt.charge];
    const Algorithm algorithm = portion.spec().algorithm;
    if (algorithm == Algorithm::concurrent) return;
    close(portion, std::clamp<Units>(cost, 0, algorithm == Algorithm::distinct ? 1 : Tally::max_value), now);
}

void SharedDecision::release(std::span<const Receipt> /*receipts*/, const std::optional<UpstreamSample>& /*sample*/,
                             Instant now) {
    for (Portion& portion : portions()) {
        close(portion, portion.spec().algorithm == Algorithm::concurrent ? 0 : portion.item.demand.cost, now);
    }
    retire();
}

void SharedDecision::refund(std::span<const Receipt> /*receipts*/, Instant now) {
    for (Portion& portion : portions()) close(portion, 0, now);
    retire();
}

}  // namespace headgate
