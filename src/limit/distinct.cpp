#include "limit/distinct.hpp"

#include <optional>

namespace headgate {
namespace {

// The mark of a charge that added no value.
constexpr Mark already_known = -Tally::time_bound;

std::optional<std::size_t> position_of_member(const Tally& tally, Units member) {
    for (std::size_t i = tally.size(); i-- > 0;) {
        if (tally[i].value == member) return i;
    }
    return std::nullopt;
}

}  // namespace

std::size_t Distinct::count_forgotten(const Tally& tally, Moment now) const {
    std::size_t count = 0;
    while (count < tally.size() && tally[count].time + window_ <= now.steady) ++count;
    return count;
}

bool Distinct::knows(const Tally& tally, const Demand& demand, Moment now) const {
    const auto position = position_of_member(tally, demand.member);
    return position && tally[*position].time + window_ > now.steady;
}

Units Distinct::spent(const Tally& tally, const Demand& /*demand*/, Moment now) const {
    return static_cast<Units>(tally.size() - count_forgotten(tally, now));
}

Micros Distinct::until_free(const Tally& tally, const Demand& /*demand*/, Units units, Moment now) const {
    return tally[count_forgotten(tally, now) + static_cast<std::size_t>(units) - 1].time + window_ - now.steady;
}

Mark Distinct::charge(Tally& tally, const Demand& demand, Moment now) const {
    tally.drop_front(count_forgotten(tally, now));
    Micros stamp = tally.empty() ? now.steady : std::max(now.steady, tally.back().time);
    const auto position = position_of_member(tally, demand.member);
    if (position) {
        // A later stamp keeps the refund of the first sighting from forgetting the value.
        if (tally[*position].time == stamp) ++stamp;
        tally.erase(*position);
    }
    tally.push_back({stamp, demand.member});
    return position ? already_known : stamp;
}

void Distinct::refund(Tally& tally, const Demand& demand, Mark mark, Moment /*now*/) const {
    const auto position = position_of_member(tally, demand.member);
    if (position && tally[*position].time == mark) tally.erase(*position);
}

}  // namespace headgate
