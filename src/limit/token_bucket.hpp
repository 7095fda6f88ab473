#pragma once

#include "limit/demand.hpp"

namespace headgate {

// Starts full and refills smoothly. The first notch is a time and the tokens missing as of then; the time moves on
// only by spans that refill a whole number of tokens, so no fraction is ever lost.
class TokenBucket {
public:
    explicit TokenBucket(Micros window) : window_{window} {}

    [[nodiscard]] Units spent(const Tally& tally, const Demand& demand, Moment now) const {
        const Notch level = tally.front();
        return level.value == 0 ? 0 : std::max<Units>(0, level.value - refilled(level, demand, now));
    }

    [[nodiscard]] Micros until_free(const Tally& tally, const Demand& demand, Units units, Moment now) const {
        const Notch level = tally.front();
        return when_refilled(level, demand, refilled(level, demand, now) + units) - now.steady;
    }

    // The mark is when the refill will have made up for this charge.
    Mark charge(Tally& tally, const Demand& demand, Moment now) const {
        Notch level = tally.front();
        const Units tokens = level.value == 0 ? 0 : refilled(level, demand, now);
        if (tokens >= level.value) {
            tally.assign({now.steady, demand.cost});
            return full_at(tally, demand);
        }
        if (tokens > 0) level = moved_on(level, demand, tokens, now);
        tally.set(0, {level.time, level.value + demand.cost});
        return full_at(tally, demand);
    }

    // Gives back only what the refill has not made up for.
    void refund(Tally& tally, const Demand& demand, Mark mark, Moment now) const {
        if (tally.empty() || mark <= now.steady) return;
        tally.reduce(0, std::min(demand.cost, scale(mark - now.steady, demand.amount, window_).rounded_up()));
    }

    // For a tally that is not empty.
    [[nodiscard]] Micros full_at(const Tally& tally, const Demand& demand) const {
        return when_refilled(tally.front(), demand, tally.front().value);
    }

private:
    [[nodiscard]] Units refilled(Notch level, const Demand& demand, Moment now) const {
        return now.steady <= level.time ? 0 : scale(now.steady - level.time, demand.amount, window_).whole;
    }

    [[nodiscard]] Micros when_refilled(Notch level, const Demand& demand, Units tokens) const {
        return level.time + scale(tokens, window_, demand.amount).rounded_up();
    }

    [[nodiscard]] Notch moved_on(Notch level, const Demand& demand, Units tokens, Moment now) const {
        const Quotient span = scale(tokens, window_, demand.amount);
        if (span.exact) return {level.time + span.whole, level.value - tokens};
        const std::int64_t windows = (now.steady - level.time) / window_;
        return {level.time + windows * window_, level.value - windows * demand.amount};
    }

    Micros window_;
};

}  // namespace headgate
