#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "llm/usage.hpp"

namespace headgate {

struct Cost;

// What a gateway's own log says that a request cost. Money is in dollars.
struct LoggedCosts {
    using ByLimit = std::vector<std::pair<std::string, double>>;

    std::optional<llm::Usage> tokens;
    std::optional<double> price;
    ByLimit reserved;
    ByLimit settled;

    [[nodiscard]] std::size_t footprint() const;
    // These two are unset where the log does not tell.
    [[nodiscard]] std::optional<Units> reserve_of(const LimitSpec& spec) const;
    // `tokens` and `price` go first, so that a limit can be tried that the gateway did not have.
    [[nodiscard]] std::optional<Units> cost_of(const LimitSpec& spec, const Cost& cost) const;
};

// Whether the cost follows from a body or a reply's head, of which a log has only the result.
[[nodiscard]] bool needs_logged_costs(const Cost& cost);

}  // namespace headgate
