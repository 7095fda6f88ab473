#include "llm/token_estimate.hpp"

#include <algorithm>
#include <array>

namespace headgate::llm {
namespace {

// `none` precedes the first byte, and marks the bytes that end a run of unescaped text.
enum ByteKind : std::uint8_t { none, lower, upper, digit, mark, control, space, lead2, lead3, lead4, continuation };
constexpr std::size_t byte_kinds = 16;

constexpr ByteKind kind_of_byte(unsigned byte) {
    if (byte >= 0x80) return byte >= 0xF0 ? lead4 : byte >= 0xE0 ? lead3 : byte >= 0xC0 ? lead2 : continuation;
    if (byte >= 'a' && byte <= 'z') return lower;
    if (byte >= 'A' && byte <= 'Z') return upper;
    if (byte >= '0' && byte <= '9') return digit;
    return byte == ' ' ? space : byte < ' ' ? control : mark;
}

// Tokenizers split where the kind of character changes, so the first of a run weighs more than the rest.
constexpr unsigned weight_after(ByteKind previous, ByteKind kind) {
    const bool continues = previous == kind;
    switch (kind) {
        case lower: return continues || previous == upper ? 19 : previous == digit ? 104 : 44;
        case upper: return continues ? 28 : previous == digit || previous == lower ? 138 : 78;
        case digit: return continues ? 34 : 124;
        case mark: return continues ? 30 : 85;
        case control: return continues ? 30 : 90;
        case space: return continues ? 12 : 4;
        case lead2: return 60;
        case lead3: return 115;
        case lead4: return 300;
        default: return 0;
    }
}

constexpr auto kinds_of_bytes = [] {
    std::array<std::uint8_t, 256> kinds{};
    for (unsigned byte = ' '; byte < kinds.size(); ++byte) kinds[byte] = kind_of_byte(byte);
    kinds['"'] = kinds['\\'] = none;
    return kinds;
}();

// The high half of each entry counts the bytes of prose, so that one addition a byte does both sums.
constexpr auto pair_weights = [] {
    std::array<std::uint64_t, byte_kinds * byte_kinds> weights{};
    for (std::size_t i = 0; i < weights.size(); ++i) {
        const auto kind = static_cast<ByteKind>(i % byte_kinds);
        const std::uint64_t is_prose = kind >= space ? 1 : 0;
        weights[i] = is_prose << 32 | weight_after(static_cast<ByteKind>(i / byte_kinds), kind);
    }
    return weights;
}();

// Keeps the low half of the sum from overflowing.
constexpr std::ptrdiff_t longest_run = 1 << 20;

}  // namespace

const char* TokenEstimate::add_unescaped(const char* text, const char* end) {
    for (;;) {
        const char* const stop = text + std::min(end - text, longest_run);
        std::size_t previous = previous_kind_;
        std::uint64_t sum = 0;
#pragma GCC unroll 4
        for (; text != stop; ++text) {
            const std::size_t kind = kinds_of_bytes[static_cast<unsigned char>(*text)];
            if (kind == none) break;
            sum += pair_weights[previous * byte_kinds + kind];
            previous = kind;
        }
        previous_kind_ = static_cast<std::uint8_t>(previous);
        weight_ += sum & 0xFFFF'FFFF;
        is_prose_ |= sum >> 32 != 0;
        if (text != stop || stop == end) return text;
    }
}

void TokenEstimate::add_escaped(std::uint32_t code_point) {
    ByteKind kind = code_point < 0x80 ? kind_of_byte(code_point) : code_point < 0x800 ? lead2 : lead3;
    if (code_point >= 0xD800 && code_point < 0xE000) kind = code_point < 0xDC00 ? lead4 : continuation;
    weight_ += weight_after(static_cast<ByteKind>(previous_kind_), kind);
    is_prose_ |= kind >= space;
    previous_kind_ = kind;
}

}  // namespace headgate::llm
