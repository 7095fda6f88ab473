#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace headgate {

// A number as text, without allocating.
class Digits {
public:
    Digits() = default;
    explicit Digits(std::uint64_t number, int base = 10) { set(number, base); }

    std::string_view set(std::uint64_t number, int base = 10) {
        size_ = static_cast<std::size_t>(std::to_chars(text_.begin(), text_.end(), number, base).ptr - text_.begin());
        return *this;
    }
    operator std::string_view() const { return {text_.data(), size_}; }

private:
    std::array<char, 20> text_;
    std::size_t size_ = 0;
};

}  // namespace headgate
