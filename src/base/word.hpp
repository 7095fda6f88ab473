#pragma once

#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstdint>

namespace headgate {

// Eight bytes of text in a register, the first in the lowest bits: for what every request is searched or written by.
class Word {
public:
    static constexpr std::size_t size = 8;

    // Some bytes of a word. Only the first mark is sure: later bytes may be marked in error.
    struct Marks {
        std::uint64_t bits;

        friend Marks operator|(Marks a, Marks b) { return {a.bits | b.bits}; }
        explicit operator bool() const { return bits != 0; }
        [[nodiscard]] std::size_t first() const { return static_cast<std::size_t>(std::countr_zero(bits)) / 8; }
    };

    [[nodiscard]] static Word at(const char* text) { return Word{boost::endian::load_little_u64(bytes(text))}; }
    // The first four and the last four of a text that has four to eight.
    [[nodiscard]] static Word ends_of(const char* text, std::size_t length) {
        const std::uint64_t last = boost::endian::load_little_u32(bytes(text + length - 4));
        return Word{last << 32 | boost::endian::load_little_u32(bytes(text))};
    }
    // In lower case.
    [[nodiscard]] static Word hex_digits_of(std::uint32_t number) {
        std::uint64_t digits = number;
        digits = (digits << 16 | digits) & 0x0000'FFFF'0000'FFFF;
        digits = (digits << 8 | digits) & 0x00FF'00FF'00FF'00FF;
        digits = (digits << 4 | digits) & each(0x0F);
        const std::uint64_t letters = (digits + each(6)) >> 4 & each(1);
        return Word{boost::endian::endian_reverse(digits + each('0') + letters * ('a' - '0' - 10))};
    }

    // For a bound of 128 at most.
    [[nodiscard]] Marks below(unsigned char bound) const { return {(bits_ - each(bound)) & ~bits_ & each(0x80)}; }
    [[nodiscard]] Marks equal_to(unsigned char byte) const { return Word{bits_ ^ each(byte)}.below(1); }

    // Changes A to Z, and nothing else.
    [[nodiscard]] Word lowered() const {
        const std::uint64_t ascii = bits_ & each(0x7F);
        const std::uint64_t capitals = (ascii + each(0x80 - 'A')) & ~(ascii + each(0x7F - 'Z')) & ~bits_ & each(0x80);
        return Word{bits_ | capitals >> 2};
    }

    void write_to(char* text) const { boost::endian::store_little_u64(reinterpret_cast<unsigned char*>(text), bits_); }

    friend bool operator==(Word, Word) = default;

private:
    explicit Word(std::uint64_t bits) : bits_{bits} {}
    static constexpr std::uint64_t each(unsigned char byte) { return std::uint64_t{0x0101'0101'0101'0101} * byte; }
    static const unsigned char* bytes(const char* text) { return reinterpret_cast<const unsigned char*>(text); }

    std::uint64_t bits_;
};

}  // namespace headgate
