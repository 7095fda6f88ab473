#include "config/read_llm.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace headgate {
namespace {

constexpr std::size_t max_price_file_mebibytes = 32;
constexpr std::size_t max_named_prices = 1000;
constexpr Units max_default_output = 10'000'000;

llm::TokenPrice read_token_price(const Setting& value) {
    const std::string text = value.text();
    double dollars = -1;
    const bool is_number = absl::SimpleAtod(text.substr(text.starts_with('$') ? 1 : 0), &dollars);
    const auto price = llm::token_price_of(dollars / 1e6);
    if (!is_number || !price) {
        throw BadInput{"`{}` is no price; write the dollars for a million tokens, from 0 to 1000000, such as 2.50",
                       text};
    }
    if (dollars > 0 && dollars < 1e-4) value.warn("this is the price of a million tokens, and looks like that of one");
    return *price;
}

llm::Price read_model_price(const Setting& map) {
    using enum llm::TokenKind;
    llm::Price price;
    const Section section{map, {"input", "cached_input", "cache_write", "cache_write_1h", "output"}};
    const auto into = [&price](llm::TokenKind kind) {
        return [&price, kind](const Setting& value) { price.add({kind, read_token_price(value)}); };
    };
    section.require("input", "2.50", into(input));
    section.read("cached_input", into(cached_input));
    section.read("cache_write", into(cache_write));
    section.read("cache_write_1h", into(cache_write_1h));
    section.read("output", into(output));
    return price;
}

void read_named_prices(const Setting& map, std::vector<llm::PriceList::Named>& named) {
    const std::vector<SettingEntry> entries = map.entries();
    if (entries.size() > max_named_prices) {
        throw BadInput{"`prices` takes at most {} names; move them to a `price_file`", max_named_prices};
    }
    for (const SettingEntry& entry : entries) {
        std::string pattern = lowercase(entry.key.written());
        const auto earlier = std::find_if(named.begin(), named.end(),
                                          [&](const auto& other) { return llm::fits_pattern(other.pattern, pattern); });
        if (earlier != named.end()) {
            entry.key.warn(
                fmt::format("this price is never used, since `{}` fits first; move it up", earlier->pattern));
        }
        entry.value.attempt([&](const Setting& value) { named.push_back({pattern, read_model_price(value)}); });
    }
}

llm::PriceTable read_price_file(const Setting& value) {
    const std::string json = read_text_file(value.input_file(value.text()), max_price_file_mebibytes);
    try {
        return llm::parse_price_file(json);
    } catch (const BadInput& problem) {
        throw BadInput{"{} cannot be used: {}", value.text(), problem.what()};
    }
}

}  // namespace

std::shared_ptr<const llm::Policy> read_llm(const Section& top, const LimitList& limits) {
    const bool has_budgets = std::any_of(limits.rules.begin(), limits.rules.end(),
                                         [](const LimitRule& rule) { return rule.cost.model.has_value(); });
    if (!has_budgets && !top.has("llm")) return nullptr;
    auto policy = std::make_shared<llm::Policy>();
    bool names_prices = false;
    top.read("llm", [&](const Setting& map) {
        const Section section{map, {"prices", "price_file", "default_output", "abandoned"}};
        names_prices = section.has("prices") || section.has("price_file");
        section.read("prices", [&](const Setting& value) { read_named_prices(value, policy->prices.named); });
        section.read("price_file", [&](const Setting& value) { policy->prices.from_file = read_price_file(value); });
        section.read("default_output",
                     [&](const Setting& value) { policy->default_output = value.number(1, max_default_output); });
        section.read("abandoned", [&](const Setting& value) {
            policy->abandoned_keeps_reserve = value.choose({"estimate", "reserve"}) == 1;
        });
        if (!has_budgets) map.warn("nothing is metered; add a limit with `cost: tokens`, or with a `rate` in $");
    });
    for (std::size_t i = 0; i < limits.rules.size() && !names_prices; ++i) {
        if (limits.rules[i].cost.model != llm::Measure::dollars) continue;
        limits.places[i].error("a `rate` in $ needs the models' prices; add `llm.prices` or `llm.price_file`");
    }
    return policy;
}

}  // namespace headgate
