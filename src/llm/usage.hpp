#pragma once

#include <array>
#include <cstdint>

#include "limit/spec.hpp"

namespace headgate::llm {

// The kinds of tokens that can have a price of their own. Each token is of one kind.
enum class TokenKind : std::uint8_t {
    input,
    cached_input,
    cache_write,
    cache_write_1h,
    audio_input,
    output,
    reasoning,
    audio_output,
    image_output,
};
inline constexpr std::size_t token_kinds = 9;

enum class ServiceTier : std::uint8_t { standard, priority, flex };

// What one call used, or may use.
struct Usage {
    std::array<Units, token_kinds> tokens{};
    ServiceTier tier = ServiceTier::standard;

    [[nodiscard]] Units& operator[](TokenKind kind) { return tokens[static_cast<std::size_t>(kind)]; }
    [[nodiscard]] Units operator[](TokenKind kind) const { return tokens[static_cast<std::size_t>(kind)]; }
    // Of every kind, cached ones included.
    [[nodiscard]] Units input() const { return sum(TokenKind::input, TokenKind::audio_input); }
    [[nodiscard]] Units output() const { return sum(TokenKind::output, TokenKind::image_output); }

private:
    [[nodiscard]] Units sum(TokenKind first, TokenKind last) const {
        Units total = 0;
        for (auto i = static_cast<std::size_t>(first); i <= static_cast<std::size_t>(last); ++i) total += tokens[i];
        return total;
    }
};

}  // namespace headgate::llm
