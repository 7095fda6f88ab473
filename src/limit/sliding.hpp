#pragma once

#include "limit/demand.hpp"

namespace headgate {

// Holds N in any window. A notch is what passed at one time, rounded up to a whole `step`: a microsecond for
// `sliding_log`, a sub-window for `sliding_window`. So either can take over the other's state.
class Sliding {
public:
    Sliding(Micros window, Micros step) : window_{window}, step_{step} {}

    [[nodiscard]] Micros step() const { return step_; }

    [[nodiscard]] Units spent(const Tally& tally, const Demand& /*demand*/, Moment now) const {
        Units total = tally.total();
        for (std::size_t i = 0; total > 0 && is_out(tally[i], now); ++i) total -= tally[i].value;
        return total;
    }

    [[nodiscard]] Micros until_free(const Tally& tally, const Demand& /*demand*/, Units units, Moment now) const {
        for (std::size_t i = 0, size = tally.size(); i < size; ++i) {
            const Notch notch = tally[i];
            if (!is_out(notch, now) && (units -= notch.value) <= 0) return notch.time + window_ - now.steady;
        }
        return 0;
    }

    Mark charge(Tally& tally, const Demand& demand, Moment now) const {
        const std::size_t size = tally.size();
        std::size_t out = 0;
        while (out < size && is_out(tally[out], now)) ++out;
        const Notch last = tally.back();
        if (out < size && last.time >= now.steady) {
            tally.set(size - 1, {last.time, last.value + demand.cost});
            if (out > 0) tally.drop_front(out);
            return last.time;
        }
        const Micros stamp = divide_up(now.steady, step_) * step_;
        if (out == size) {
            tally.assign({stamp, demand.cost});
        } else {
            tally.drop_front(out);
            tally.push_back({stamp, demand.cost});
        }
        return stamp;
    }

    void refund(Tally& tally, const Demand& demand, Mark mark, Moment /*now*/) const {
        for (std::size_t i = tally.size(); i-- > 0 && tally[i].time >= mark;) {
            if (tally[i].time == mark) return tally.reduce(i, demand.cost);
        }
    }

private:
    [[nodiscard]] bool is_out(Notch notch, Moment now) const { return notch.time + window_ <= now.steady; }

    Micros window_;
    Micros step_;
};

}  // namespace headgate
