#include "base/word.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/text.hpp"

namespace headgate {
namespace {

std::string text_of(Word word) {
    std::string text(Word::size, '\0');
    word.write_to(text.data());
    return text;
}

std::string random_bytes(std::mt19937& random, std::size_t size) {
    std::string bytes;
    while (bytes.size() < size) bytes += static_cast<char>(random());
    return bytes;
}

TEST(Word, AgreesWithLookingAtEachByte) {
    std::mt19937 random{1};
    for (int round = 0; round < 20'000; ++round) {
        const std::string text = random_bytes(random, Word::size);
        const Word word = Word::at(text.data());
        ASSERT_EQ(text_of(word.lowered()), lowercase(text));

        const Word::Marks marks = word.below(' ') | word.equal_to('%');
        const auto is_marked = [](unsigned char byte) { return byte < ' ' || byte == '%'; };
        ASSERT_EQ(marks ? marks.first() : Word::size, std::find_if(text.begin(), text.end(), is_marked) - text.begin());

        const auto number = static_cast<std::uint32_t>(random());
        ASSERT_EQ(text_of(Word::hex_digits_of(number)), fmt::format("{:08x}", number));
    }
}

TEST(Word, TextsOfAnyLengthAreEqualOnlyIfTheyDifferInCaseAlone) {
    std::mt19937 random{1};
    for (int round = 0; round < 20'000; ++round) {
        const std::string text = random_bytes(random, 1 + random() % 26);
        std::string other = text;
        char& changed = other[random() % other.size()];
        changed = static_cast<char>(changed ^ (round % 2 == 0 ? 0x20 : 1 << random() % 8));
        ASSERT_EQ(equals_ignoring_case(text, other), lowercase(text) == lowercase(other));
    }
}

}  // namespace
}  // namespace headgate
