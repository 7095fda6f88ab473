#pragma once

#include <optional>

#include "limit/charges.hpp"
#include "limit/verdict.hpp"

namespace headgate {

// Hears, on one worker's thread, what became of each charge of each decided request, once that request is over.
class ChargeObserver {
public:
    virtual ~ChargeObserver() = default;
    // `outcome` is null where no store decided, as for an unlimited plan. `settled` is what the charge came to, or
    // nothing if the request was refused or its charges were given back. `decided` is the time of the verdict.
    virtual void on_charge_end(const Charge& charge, const Outcome* outcome, std::optional<Units> settled,
                               WallTime decided) = 0;
};

}  // namespace headgate
