#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "base/word.hpp"

namespace headgate {

[[nodiscard]] constexpr char to_lower(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}

[[nodiscard]] inline bool equals_ignoring_case(std::string_view a, std::string_view b) {
    const std::size_t size = a.size();
    if (size != b.size()) return false;
    if (size >= Word::size) {
        const auto agree_at = [&](std::size_t i) { return Word::at(&a[i]).lowered() == Word::at(&b[i]).lowered(); };
        for (std::size_t i = 0; i + Word::size < size; i += Word::size) {
            if (!agree_at(i)) return false;
        }
        return agree_at(size - Word::size);
    }
    if (size >= 4) return Word::ends_of(a.data(), size).lowered() == Word::ends_of(b.data(), size).lowered();
    for (std::size_t i = 0; i < size; ++i) {
        if (to_lower(a[i]) != to_lower(b[i])) return false;
    }
    return true;
}

[[nodiscard]] inline bool starts_with_ignoring_case(std::string_view text, std::string_view prefix) {
    return equals_ignoring_case(text.substr(0, prefix.size()), prefix);
}

// Drops spaces and tabs from both ends.
[[nodiscard]] constexpr std::string_view trim(std::string_view text) {
    while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
    while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
    return text;
}

// Returns what stands before the first `separator`, and leaves in `text` what follows it.
constexpr std::string_view take_until(std::string_view& text, char separator) {
    const std::size_t end = text.find(separator);
    const std::string_view item = text.substr(0, end);
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
    return item;
}

// The whole of `text` as an integer.
template <class Integer>
[[nodiscard]] std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
    Integer value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

[[nodiscard]] std::string lowercase(std::string_view text);

// Whether a comma-separated list, such as a Connection field, holds `token` in any case.
[[nodiscard]] bool list_contains(std::string_view list, std::string_view token);

// Whether `text` is an HTTP token: fit to be a method or a field name.
[[nodiscard]] bool is_token(std::string_view text);

// Appends `text` as a quoted JSON string. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& out, std::string_view text);

}  // namespace headgate
