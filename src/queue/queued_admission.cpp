#include "queue/queued_admission.hpp"

#include <algorithm>

namespace headgate {

namespace {

constexpr Duration slot_retry_after = std::chrono::seconds{1};

}  // namespace

QueuedAdmission::QueuedAdmission(Host& host, Store& inner, const LimitSpecs& limits, const QueueControls& controls)
    : host_{host}, inner_{inner}, limits_{limits}, controls_{controls} {
    inner_admission_.charges = &charges_;
    inner_admission_.on_decided = [this] { host_.on_inner_verdict(*this); };
    waiter_.wake = [this] { host_.wake(*this); };
}

QueuedAdmission::Progress QueuedAdmission::begin(Admission& admission, Instant now) {
    admission_ = &admission;
    arrived_ = now.steady;
    queued_ = false;
    copy_charges(*admission.charges);
    return ask(now);
}

void QueuedAdmission::copy_charges(const Charges& charges) {
    charges_.clear();
    claims_.clear();
    // The copies point at the claims' quotas, which must not move.
    claims_.reserve(charges.size());
    for (const Charge& charge : charges) {
        const Quota* quota = charge.quota;
        if (QueueControl* const control = controls_[charge.limit].get()) {
            QueuedCharge& claim =
                claims_.emplace_back(QueuedCharge{charges_.size(), &limits_[charge.limit], control, *quota});
            if (claim.limit->adaptive) claim.auto_limit = control->auto_limits.find_or_add(charge.key);
            quota = &claim.quota;
        }
        Charge& copy = charges_.add(charge.limit, *quota);
        copy = charge;
        copy.quota = quota;
    }
}

Units QueuedAdmission::amount_in_force(const QueuedCharge& claim) const {
    if (claim.auto_limit) return claim.auto_limit->current();
    const Units latest = claim.control->amount.load(std::memory_order_relaxed);
    const bool follows_reloads = claim.limit->quotas.size() == 1 && latest != QueueControl::several_amounts;
    return follows_reloads ? latest : (*admission_->charges)[claim.charge].quota->amount;
}

// One that must wait behind others still asks, for no slot: another limit may refuse it, and should do so at once.
// Having had a turn in a line, it does not go behind that line again, or two lines could hand it to and fro.
QueuedAdmission::Progress QueuedAdmission::ask(Instant now) {
    for (QueuedCharge& claim : claims_) {
        const std::string& key = charges_[claim.charge].key;
        claim.amount = amount_in_force(claim);
        if (has_queue(*claim.limit)) claim.snapshot = claim.control->queues.snapshot(key);
        claim.snapshot.behind_others = claim.snapshot.behind_others && !claim.had_turn;
        if (bans_from_its_queue(*claim.limit)) claim.banned_for = claim.control->bans.time_left(key, now.steady);
        const bool is_barred = claim.snapshot.behind_others || claim.banned_for > Duration{};
        claim.quota.amount = claim.quota.capacity = is_barred ? 0 : claim.amount;
    }
    if (inner_.decide(inner_admission_, now)) return take_verdict(now);
    inner_is_deciding_ = true;
    return Progress::asking;
}

QueuedAdmission::Progress QueuedAdmission::take_late_verdict(Instant now) {
    inner_is_deciding_ = false;
    if (inner_admission_.verdict.result == Result::limited) {
        for (const QueuedCharge& claim : claims_) {
            if (claim.limit->sync != Sync::local && !claim.auto_limit) claim.control->queues.note_shared_store();
        }
    }
    return take_verdict(now);
}

bool QueuedAdmission::is_woken() const {
    return awaited_ != nullptr && !inner_is_deciding_ &&
           awaited_->control->queues.state_of(waiter_) != Waiter::State::waiting;
}

QueuedAdmission::Progress QueuedAdmission::take_turn(Instant now) {
    if (awaited_->control->queues.state_of(waiter_) == Waiter::State::displaced) {
        const QueuedCharge* const gave_up = awaited_;
        leave_queue(WaitQueues::Departure::refused_elsewhere);
        return refuse(gave_up, now);
    }
    awaited_->had_turn = true;
    return ask(now);
}

bool QueuedAdmission::expire(Instant now) {
    if (awaited_ == nullptr || !awaited_->control->queues.expire(waiter_)) return false;
    refuse(std::exchange(awaited_, nullptr), now);
    return true;
}

void QueuedAdmission::cancel() {
    if (std::exchange(inner_is_deciding_, false)) inner_.cancel(inner_admission_);
    leave_queue(WaitQueues::Departure::gone);
    claims_.clear();
}

SteadyTime QueuedAdmission::deadline() const {
    return arrived_ + awaited_->limit->queue->wait;
}

QueuedAdmission::Progress QueuedAdmission::take_verdict(Instant now) {
    if (inner_admission_.verdict.result == Result::allowed) return admit(now);
    for (QueuedCharge& claim : claims_) {
        const std::vector<Outcome>& outcomes = inner_admission_.verdict.outcomes;
        if (!claim.snapshot.behind_others || outcomes.empty() || !outcomes[claim.charge].banned) continue;
        // Asked for no slot, the store does not say when the ban ends; and one who is banned can pass nobody.
        claim.had_turn = true;
        return ask(now);
    }
    if (QueuedCharge* const claim = find_claim_to_wait_for()) return wait_for(*claim, now);
    leave_queue(WaitQueues::Departure::refused_elsewhere);
    return refuse(nullptr, now);
}

// Null unless waiting can cure every refusal.
QueuedAdmission::QueuedCharge* QueuedAdmission::find_claim_to_wait_for() {
    const Verdict& verdict = inner_admission_.verdict;
    if (verdict.result != Result::limited) return nullptr;
    QueuedCharge* chosen = nullptr;
    for (std::size_t i = 0; i < verdict.outcomes.size(); ++i) {
        const LimitSpec& limit = limits_[charges_[i].limit];
        if (verdict.outcomes[i].allowed || limit.dry_run) continue;
        if (!has_queue(limit) || verdict.outcomes[i].banned) return nullptr;
        QueuedCharge& claim =
            *std::find_if(claims_.begin(), claims_.end(), [&](const QueuedCharge& c) { return c.charge == i; });
        if (charges_[i].cost > claim.amount || claim.banned_for > Duration{}) return nullptr;
        if (chosen == nullptr || &claim == awaited_) chosen = &claim;
    }
    return chosen;
}

QueuedAdmission::Progress QueuedAdmission::wait_for(QueuedCharge& claim, Instant now) {
    if (now.steady >= arrived_ + claim.limit->queue->wait) {
        leave_queue(WaitQueues::Departure::expired);
        return refuse(&claim, now);
    }
    if (&claim == awaited_) {
        claim.control->queues.resume_waiting(waiter_, now.steady);
        return Progress::waiting;
    }
    leave_queue(WaitQueues::Departure::refused_elsewhere);
    const Charge& charge = charges_[claim.charge];
    waiter_.key = charge.key;
    waiter_.lane = claim.limit->queue->fair ? std::string_view{charge.lane} : std::string_view{};
    waiter_.weight = charge.weight;
    // Where all have the same N, it is left out, since a reload or `auto` may change it.
    waiter_.headroom = (claim.limit->quotas.size() == 1 ? max_amount : claim.amount) - charge.cost;
    if (!claim.control->queues.join(waiter_, claim.snapshot)) return refuse(&claim, now);
    awaited_ = &claim;
    queued_ = true;
    return Progress::waiting;
}

QueuedAdmission::Progress QueuedAdmission::admit(Instant now) {
    Verdict& verdict = admission_->verdict;
    std::swap(verdict, inner_admission_.verdict);
    verdict.queued = queued_;
    const bool was_counted = !verdict.outcomes.empty();
    for (QueuedCharge& claim : claims_) {
        claim.holds_slot = !was_counted || verdict.outcomes[claim.charge].allowed;
        if (claim.holds_slot && claim.auto_limit) claim.auto_limit->on_admitted();
    }
    if (QueuedCharge* const claim = std::exchange(awaited_, nullptr)) {
        const Units remaining = was_counted ? verdict.outcomes[claim->charge].remaining : claim->amount;
        claim->control->queues.leave_served(waiter_, remaining, now.steady - arrived_, now.steady);
    }
    // A store that let it through uncounted may have issued no ticket; the slots here must still come free.
    inner_ledger_ = inner_admission_.ticket.redirect(*this);
    if (inner_ledger_ == nullptr) inner_admission_.ticket.issue(*this);
    admission_->ticket = std::move(inner_admission_.ticket);
    return Progress::decided;
}

// The store's latest refusal stands, corrected for what the store was not told.
QueuedAdmission::Progress QueuedAdmission::refuse(const QueuedCharge* gave_up, Instant now) {
    Verdict& verdict = admission_->verdict;
    std::swap(verdict, inner_admission_.verdict);
    verdict.queued = queued_;
    if (verdict.result == Result::limited) {
        for (const QueuedCharge& claim : claims_)
            correct_outcome(claim, &claim == gave_up, verdict.outcomes[claim.charge], now);
        verdict.retry_after = {};
        for (std::size_t i = 0; i < verdict.outcomes.size(); ++i) {
            if (verdict.outcomes[i].allowed || limits_[charges_[i].limit].dry_run) continue;
            verdict.retry_after = std::max(verdict.retry_after, verdict.outcomes[i].retry_after);
        }
    }
    claims_.clear();
    return Progress::decided;
}

void QueuedAdmission::correct_outcome(const QueuedCharge& claim, bool gave_up, Outcome& outcome, Instant now) const {
    const Charge& charge = charges_[claim.charge];
    if (!has_queue(*claim.limit) || charge.cost > claim.amount) return;
    outcome.limit = claim.amount;
    if (outcome.allowed) return;

    Duration banned_for = claim.banned_for;
    if (gave_up && bans_from_its_queue(*claim.limit)) {
        banned_for = claim.limit->ban;
        claim.control->bans.add(charge.key, now.steady + banned_for);
    }
    if (banned_for > Duration{}) {
        outcome.banned = true;
        outcome.retry_after = outcome.reset = banned_for;
    } else if (!outcome.banned) {
        // Unless its queue gave up, this limit would have let it wait: another is what refuses.
        outcome.allowed = !gave_up;
        outcome.retry_after = gave_up ? slot_retry_after : Duration{};
    }
}

void QueuedAdmission::leave_queue(WaitQueues::Departure why) {
    if (QueuedCharge* const claim = std::exchange(awaited_, nullptr)) claim->control->queues.leave(waiter_, why);
}

void QueuedAdmission::settle(const Receipt& receipt, Units cost, Instant now) {
    inner_ledger_->settle(receipt, cost, now);
}

void QueuedAdmission::release(std::span<const Receipt> receipts, const std::optional<UpstreamSample>& sample,
                              Instant now) {
    if (inner_ledger_ != nullptr) inner_ledger_->release(receipts, sample, now);
    free_slots(sample, now);
}

void QueuedAdmission::refund(std::span<const Receipt> receipts, Instant now) {
    if (inner_ledger_ != nullptr) inner_ledger_->refund(receipts, now);
    free_slots(std::nullopt, now);
}

void QueuedAdmission::free_slots(const std::optional<UpstreamSample>& sample, Instant now) {
    for (const QueuedCharge& claim : claims_) {
        if (!claim.holds_slot) continue;
        if (claim.auto_limit) claim.auto_limit->on_ended(sample, now.steady);
        const Charge& charge = charges_[claim.charge];
        const Duration delay = claim.control->queues.on_release(charge.key, now.steady);
        if (delay > Duration{}) host_.give_turn_after(delay, charge);
    }
    claims_.clear();
    host_.retire(*this);
}

}  // namespace headgate
