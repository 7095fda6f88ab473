#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "store/store.hpp"

namespace headgate {

class Rules;

// Decoded names and values, such as {"user", "alice"}.
using LookupParameters = std::vector<std::pair<std::string, std::string>>;

struct CounterLookup {
    std::optional<CounterRef> counter;
    // Why there is none, and what to send instead. It repeats no value.
    std::string error;
};

// The counter that an operator means by one parameter for each attribute of the limit's `per`. A fingerprint serves
// in place of a value, and `ip` in place of an attribute for which the address stands in. `plan` picks the quota;
// without it the keys file does. `key` alone, with a Charge::key as bans and top lists show it, serves for them all.
// Other parameters are not looked at.
[[nodiscard]] CounterLookup find_counter(const Rules& rules, LimitIndex limit, const LookupParameters& parameters);

}  // namespace headgate
