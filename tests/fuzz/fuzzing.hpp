#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace headgate::test {

inline std::string_view fuzzed_text(const std::uint8_t* data, std::size_t size) {
    return {reinterpret_cast<const char*>(data), size};
}

// Stops the fuzzer, which then keeps the input.
inline void insist(bool holds, const char* claim) {
    if (holds) return;
    std::fprintf(stderr, "it is not true that %s\n", claim);
    std::abort();
}

}  // namespace headgate::test
