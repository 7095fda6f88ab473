#include "llm/budget.hpp"

#include <algorithm>

#include "llm/json_reader.hpp"

namespace headgate::llm {

Units measure_usage(Measure measure, const Usage& usage, const Price* price) {
    switch (measure) {
        case Measure::tokens: return usage.input() + usage.output();
        case Measure::input_tokens: return usage.input();
        case Measure::uncached_input_tokens: return usage.input() - usage[TokenKind::cached_input];
        case Measure::output_tokens: return usage.output();
        case Measure::dollars: break;
    }
    return price->of(usage);
}

Units measure_reserve(Measure measure, const Call& call, const Policy& policy, const Price* price) {
    const auto billed_as = [&](TokenKind input_kind, TokenKind output_kind) {
        Usage usage{.tier = call.tier};
        usage[input_kind] = call.input_estimate;
        usage[output_kind] = reserved_output(call, policy);
        return measure_usage(measure, usage, price);
    };
    const Units plain = billed_as(TokenKind::input, TokenKind::output);
    if (measure != Measure::dollars) return plain;
    return std::max({plain, billed_as(call.input_kind, TokenKind::output),  //
                     billed_as(call.input_kind, TokenKind::reasoning)});
}

Units reserved_output(const Call& call, const Policy& policy) {
    return std::min(call.max_output.value_or(policy.default_output) * call.choices, max_token_count);
}

}  // namespace headgate::llm
