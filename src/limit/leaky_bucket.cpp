#include "limit/leaky_bucket.hpp"

namespace headgate {

Units LeakyBucket::spent(const Tally& tally, const Demand& demand, Moment now) const {
    const Units length = turns_.spent(tally, demand, now);
    Units gaps = 0;
    for (std::size_t i = 1; i < tally.size(); ++i) {
        if (tally[i].time > now.steady) gaps += tally[i].value;
    }
    // The last in the queue is never a gap.
    return std::max(length - gaps, std::min<Units>(length, 1));
}

Micros LeakyBucket::until_free(const Tally& tally, const Demand& demand, Units units, Moment now) const {
    Micros wait = turns_.until_free(tally, demand, units, now);
    // A gap that passes frees no place.
    for (std::size_t i = 1; i < tally.size() && tally[i].time <= now.steady + wait; ++i) {
        if (tally[i].time <= now.steady) continue;
        units += tally[i].value;
        wait = turns_.until_free(tally, demand, units, now);
    }
    return wait;
}

Mark LeakyBucket::charge(Tally& tally, const Demand& demand, Moment now) const {
    while (tally.size() > 1 && tally[1].time <= now.steady) tally.erase(1);
    return turns_.charge(tally, demand, now);
}

void LeakyBucket::refund(Tally& tally, const Demand& demand, Mark mark, Moment now) const {
    if (tally.empty() || mark <= now.steady) return;
    if (mark < turns_.full_at(tally, demand)) {
        if (tally.size() > max_gaps) return;
        std::size_t place = tally.size();
        tally.push_back({mark, demand.cost});
        for (; place > 1 && tally[place - 1].time > mark; --place) tally.set(place, tally[place - 1]);
        tally.set(place, {mark, demand.cost});
        return;
    }
    // The last one leaves, and the queue closes up over the gaps before it.
    for (Units leaving = demand.cost;;) {
        if (tally.front().value <= leaving) return tally.clear();
        tally.reduce(0, leaving);
        if (tally.size() == 1 || tally.back().time < turns_.full_at(tally, demand)) return;
        leaving = tally.back().value;
        tally.erase(tally.size() - 1);
    }
}

}  // namespace headgate
