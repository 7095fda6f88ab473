#include "limiter/limit_check.hpp"

namespace headgate {

LimitCheck::LimitCheck(VerdictObserver& observer) {
    admission_.charges = &evaluation.charges;
    admission_.on_decided = [this, &observer] {
        state_ = State::undecided;
        observer.on_verdict();
    };
    admission_.on_recalled = [this, &observer](QueuePlace place) {
        state_ = State::undecided;
        admission_.place = place;
        observer.on_recalled();
    };
}

void LimitCheck::start(Limiter& limiter) {
    limiter_ = &limiter;
    state_ = State::undecided;
    admission_.place.reset();
}

bool LimitCheck::decide(Instant now) {
    if (evaluation.charges.empty()) {
        admission_.verdict = {};
    } else if (!limiter_->store().decide(admission_, now)) {
        state_ = State::awaiting_store;
        return false;
    }
    return true;
}

void LimitCheck::accept_verdict(Instant now) {
    state_ = State::decided;
    decided_at_ = now;
    if (Recorder* recorder = limiter_->recorder()) {
        recorder->on_verdict(evaluation.charges, verdict(), now, evaluation.next == Evaluation::Next::reject);
    }
}

bool LimitCheck::lacks_only_slots() const {
    if (verdict().result != Result::limited) return false;
    const Decision decided = decision();
    for (std::size_t i = decided.first_refusing(); i < decided.size(); i = decided.first_refusing(i + 1)) {
        const LimitSpec& limit = decided.limit(i);
        const bool is_banned = verdict().outcomes[i].banned || limit.ban > Duration{};
        if (limit.algorithm != Algorithm::concurrent || limit.queue || is_banned) return false;
    }
    return true;
}

void LimitCheck::settle_as_reserved(Instant now) {
    const Decision decided = decision();
    for (std::size_t i = 0; i < evaluation.charges.size(); ++i) {
        const LimitSpec& limit = decided.limit(i);
        if (limit.counts_by_status || limit.settles) admission_.ticket.settle(i, evaluation.charges[i].cost, now);
    }
}

void LimitCheck::end(Ending ending, Instant now, const std::optional<UpstreamSample>& sample) {
    if (state_ == State::awaiting_store) limiter_->store().cancel(admission_);
    if (state_ == State::decided && limiter_->usage() != nullptr) {
        report_end(ending == Ending::charged && verdict().result == Result::allowed);
    }
    ending == Ending::charged ? admission_.ticket.release(now, sample) : admission_.ticket.refund(now);
    state_ = State::undecided;
}

void LimitCheck::report_end(bool was_charged) {
    ChargeObserver& usage = *limiter_->usage();
    const auto settled = [was_charged](Units cost) { return was_charged ? std::optional{cost} : std::nullopt; };
    for (std::size_t i = 0; i < evaluation.charges.size(); ++i) {
        const Outcome* outcome = i < verdict().outcomes.size() ? &verdict().outcomes[i] : nullptr;
        if (evaluation.charges[i].intent == Intent::inspect) continue;
        usage.on_charge_end(evaluation.charges[i], outcome, settled(evaluation.final_cost(i)), decided_at_.wall);
    }
    for (std::size_t i = 0; i < evaluation.unlimited.size(); ++i) {
        const Units cost = evaluation.final_unlimited_cost(i);
        usage.on_charge_end(evaluation.unlimited[i], nullptr, settled(cost), decided_at_.wall);
    }
}

}  // namespace headgate
