#pragma once

#include <cstdint>

namespace headgate::llm {

// What a limit counts of a call.
enum class Measure : std::uint8_t { tokens, input_tokens, uncached_input_tokens, output_tokens, dollars };

}  // namespace headgate::llm
