#pragma once

#include "llm/call.hpp"
#include "llm/measure.hpp"
#include "llm/price.hpp"

namespace headgate::llm {

// The `llm` section of the rules.
struct Policy {
    PriceList prices;
    Units default_output = 4096;
    // `abandoned: reserve`.
    bool abandoned_keeps_reserve = false;
};

// `price` may be null, except for dollars.
[[nodiscard]] Units measure_usage(Measure measure, const Usage& usage, const Price* price);
// The most that a call can cost, if its input estimate is right.
[[nodiscard]] Units measure_reserve(Measure measure, const Call& call, const Policy& policy, const Price* price);
// The largest output that a call allows, over all its choices.
[[nodiscard]] Units reserved_output(const Call& call, const Policy& policy);

}  // namespace headgate::llm
