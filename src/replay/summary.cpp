#include "replay/summary.hpp"

#include <array>

namespace headgate {
namespace {

// From a second by round lengths to a day, and doubling from there.
constexpr std::array widening_factors{2, 5, 3, 2, 2, 5, 3, 2, 2, 3, 2, 2};
// A peak is followed to this fraction of its window.
constexpr int peak_slots = 60;

WallTime rounded_down(WallTime time, Duration length) {
    return time - time.time_since_epoch() % length;
}

}  // namespace

Timeline::Step& Timeline::at(WallTime time) {
    if (steps_.empty()) start_ = rounded_down(time, step_length_);
    const auto position = [&] { return static_cast<std::size_t>((time - start_) / step_length_); };
    while (position() >= max_steps) widen();
    steps_.resize(position() + 1);
    return steps_.back();
}

void Timeline::widen() {
    const Duration length = step_length_ * (widenings_ < widening_factors.size() ? widening_factors[widenings_] : 2);
    const WallTime start = rounded_down(start_, length);
    std::vector<Step> wider;
    WallTime time = start_;
    for (const Step& step : steps_) {
        wider.resize(static_cast<std::size_t>((time - start) / length) + 1);
        wider.back().passed += step.passed;
        wider.back().refused += step.refused;
        wider.back().spared += step.spared;
        time += step_length_;
    }
    ++widenings_;
    step_length_ = length;
    start_ = start;
    steps_ = std::move(wider);
}

void Summary::add(const Replayed& request) {
    last = request.record.time;
    if (requests++ == 0) first = last;
    const bool passed = !request.rejected && !request.limited();
    ++(passed ? allowed : request.rejected ? rejected : limited);
    if (passed && request.delay > Duration{}) ++delayed;

    const Decision& decision = request.decision;
    bool was_spared = false;
    for (std::size_t i = 0; i < decision.size(); ++i) {
        const Outcome& outcome = decision.verdict.outcomes[i];
        LimitSummary& limit = limits[decision.charges[i].limit];
        ++limit.matched;
        if (!outcome.allowed) ++limit.limited;
        if (passed && (outcome.delay > Duration{} || (decision.verdict.queued && decision.limit(i).queue)))
            ++limit.delayed;
        limit.clients.count(decision.charges[i], !outcome.allowed);
        was_spared |= !outcome.allowed;
    }
    Timeline::Step& step = timeline.at(last);
    ++(!passed ? step.refused : was_spared ? step.spared : step.passed);
}

void Summary::weigh(const Replayed& request, const Rules& rules) {
    const LogRecord& record = request.record;
    for (std::size_t i = 0; i < request.decision.size(); ++i) {
        const Charge& charge = request.decision.charges[i];
        const LimitSpec& spec = request.decision.limit(i);
        ClientTally& clients = limits[charge.limit].clients;
        const bool has_reply = !record.was_refused && record.status != 0;
        if (spec.algorithm == Algorithm::concurrent) {
            clients.weigh(charge, 1, record.time, record.duration.value_or(Duration{}), {});
        } else if (spec.algorithm == Algorithm::distinct) {
            // The values in use, with this one if it found no room.
            const Outcome& outcome = request.decision.verdict.outcomes[i];
            clients.weigh(charge, outcome.limit - outcome.remaining + (outcome.allowed ? 0 : 1), record.time, {}, {});
        } else if (!spec.counts_by_status || !has_reply || rules.limits[charge.limit].counted[record.status]) {
            const auto bytes = static_cast<Units>(std::min<std::uint64_t>(record.bytes.value_or(0), max_amount));
            const Duration window = charge.quota->window.length;
            clients.weigh(charge, spec.settles ? bytes : charge.cost, record.time, window,
                          (window - Duration{1}) / peak_slots);
        }
    }
}

}  // namespace headgate
