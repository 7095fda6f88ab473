#include "llm/price.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "limit/unit.hpp"
#include "llm/api.hpp"

namespace headgate::llm {
namespace {

constexpr TokenPrice one_dollar = 1'000'000'000'000'000;

TokenKind plainer_kind(TokenKind kind) {
    if (kind == TokenKind::cache_write_1h) return TokenKind::cache_write;
    return kind < TokenKind::output ? TokenKind::input : TokenKind::output;
}

const Price* find_listed(const PriceList& list, const Call& call) {
    for (const PriceList::Named& named : list.named) {
        if (fits_pattern(named.pattern, call.model)) return &named.price;
    }
    const PriceTable& table = list.from_file;
    auto found = call.is_azure_deployment ? table.find("azure/" + call.model) : table.end();
    if (found == table.end()) found = table.find(call.model);
    if (found == table.end()) found = table.find(std::string{call.api->price_prefix} + call.model);
    return found != table.end() ? &found->second : nullptr;
}

}  // namespace

std::optional<TokenPrice> token_price_of(double dollars_per_token) {
    if (!(dollars_per_token >= 0 && dollars_per_token <= 1)) return std::nullopt;
    return std::llround(dollars_per_token * one_dollar);
}

std::optional<TokenPrice> Price::find(TokenKind kind, ServiceTier tier, Units input) const {
    const Rate* best = nullptr;
    for (const Rate& rate : rates_) {
        if (rate.kind != kind || input <= rate.above_input) continue;
        if (rate.tier != tier && rate.tier != ServiceTier::standard) continue;
        if (best == nullptr || std::pair{rate.above_input, rate.tier} > std::pair{best->above_input, best->tier}) {
            best = &rate;
        }
    }
    return best != nullptr ? std::optional{best->price} : std::nullopt;
}

Units Price::of(const Usage& usage) const {
    const Units input = usage.input();
    __int128 total = 0;
    for (std::size_t i = 0; i < token_kinds; ++i) {
        if (usage.tokens[i] == 0) continue;
        auto kind = static_cast<TokenKind>(i);
        std::optional<TokenPrice> price = find(kind, usage.tier, input);
        while (!price && kind != plainer_kind(kind)) {
            kind = plainer_kind(kind);
            price = find(kind, usage.tier, input);
        }
        total += static_cast<__int128>(usage.tokens[i]) * price.value_or(0);
    }
    constexpr TokenPrice one_unit = one_dollar / units_per_dollar;
    return static_cast<Units>(std::min<__int128>((total + one_unit - 1) / one_unit, max_amount));
}

const Price* PriceList::find(const Call& call) const {
    const Price* price = call.model.empty() ? nullptr : find_listed(*this, call);
    return price != nullptr && (!call.api->generates || price->covers(TokenKind::output)) ? price : nullptr;
}

bool fits_pattern(std::string_view pattern, std::string_view name) {
    if (pattern.find('*') == std::string_view::npos) return pattern == name;
    const std::string_view start = take_until(pattern, '*');
    if (!name.starts_with(start)) return false;
    name.remove_prefix(start.size());
    while (pattern.find('*') != std::string_view::npos) {
        const std::string_view part = take_until(pattern, '*');
        const std::size_t position = name.find(part);
        if (position == std::string_view::npos) return false;
        name.remove_prefix(position + part.size());
    }
    return name.ends_with(pattern);
}

}  // namespace headgate::llm
