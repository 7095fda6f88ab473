#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "llm/call.hpp"
#include "llm/usage.hpp"

namespace headgate::llm {

// In 10^-15 dollars, so that sums are exact.
using TokenPrice = std::int64_t;

// Unset unless it is from nothing to a dollar.
[[nodiscard]] std::optional<TokenPrice> token_price_of(double dollars_per_token);

// What one model costs.
class Price {
public:
    struct Rate {
        TokenKind kind = TokenKind::input;
        TokenPrice price = 0;
        // It holds for all tokens of a call whose input is larger than this.
        Units above_input = -1;
        ServiceTier tier = ServiceTier::standard;
    };

    void add(const Rate& rate) { rates_.push_back(rate); }
    // Whether that kind has a price of its own, whatever the tier and the input.
    [[nodiscard]] bool covers(TokenKind kind) const { return find(kind, ServiceTier::standard, 0).has_value(); }
    // In millionths of a dollar, rounded up. A kind with no price costs as plain input or output.
    [[nodiscard]] Units of(const Usage& usage) const;

private:
    [[nodiscard]] std::optional<TokenPrice> find(TokenKind kind, ServiceTier tier, Units input) const;

    std::vector<Rate> rates_;
};

// By the model's name in lower case.
using PriceTable = absl::flat_hash_map<std::string, Price>;

// Reads LiteLLM's model_prices_and_context_window.json. Models with no price for input tokens are left out.
// Throws BadInput.
[[nodiscard]] PriceTable parse_price_file(std::string_view json);

// `llm.prices`, and then `llm.price_file`.
struct PriceList {
    struct Named {
        // In lower case; `*` stands for any text.
        std::string pattern;
        Price price;
    };

    std::vector<Named> named;
    PriceTable from_file;

    [[nodiscard]] bool empty() const { return named.empty() && from_file.empty(); }
    // Null if its model has no price, or none for the output that it asks for.
    [[nodiscard]] const Price* find(const Call& call) const;
};

// Whether `name` fits `pattern`, in which `*` stands for any text.
[[nodiscard]] bool fits_pattern(std::string_view pattern, std::string_view name);

}  // namespace headgate::llm
