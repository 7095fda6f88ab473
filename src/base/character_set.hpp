#pragma once

#include <array>
#include <string_view>

namespace headgate {

// The ASCII letters and digits and some more characters, as a table.
class CharacterSet {
public:
    [[nodiscard]] static consteval CharacterSet alphanumerics_and(std::string_view others) {
        CharacterSet set;
        for (unsigned c = '0'; c <= '9'; ++c) set.members_[c] = true;
        for (unsigned c = 0; c < 26; ++c) set.members_['a' + c] = set.members_['A' + c] = true;
        for (const char c : others) set.members_[static_cast<unsigned char>(c)] = true;
        return set;
    }

    [[nodiscard]] constexpr bool contains(char c) const { return members_[static_cast<unsigned char>(c)]; }
    [[nodiscard]] constexpr bool contains_all(std::string_view text) const {
        bool all = true;
        for (const char c : text) all &= contains(c);
        return all;
    }

private:
    std::array<bool, 256> members_{};
};

// RFC 9110, section 5.6.2.
inline constexpr CharacterSet token_characters = CharacterSet::alphanumerics_and("!#$%&'*+-.^_`|~");

}  // namespace headgate
