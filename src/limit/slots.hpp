#pragma once

#include "limit/demand.hpp"

namespace headgate {

// Counts requests in flight, in its one notch. Time frees nothing.
class Slots {
public:
    [[nodiscard]] Units spent(const Tally& tally, const Demand& /*demand*/, Moment /*now*/) const {
        return tally.total();
    }

    // Nobody knows when a request will end, so clients are told a second.
    [[nodiscard]] Micros until_free(const Tally& /*tally*/, const Demand& /*demand*/, Units /*units*/,
                                    Moment /*now*/) const {
        return 1'000'000;
    }

    Mark charge(Tally& tally, const Demand& demand, Moment /*now*/) const {
        tally.assign({0, tally.total() + demand.cost});
        return 0;
    }

    void refund(Tally& tally, const Demand& demand, Mark /*mark*/, Moment /*now*/) const {
        if (!tally.empty()) tally.reduce(0, demand.cost);
    }
};

}  // namespace headgate
