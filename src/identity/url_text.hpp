#pragma once

#include <string>
#include <string_view>

namespace headgate {

// The value of a hexadecimal digit, or -1.
[[nodiscard]] constexpr int hex_value(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    const int letter = c | 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

enum class Plus { literal, space };

// Appends `text` with its %XX decoded. A stray percent sign stays.
void append_decoded(std::string& out, std::string_view text, Plus plus);
void append_percent_escape(std::string& out, char byte);

// Sets `out` to the one spelling of a path: decoded, in lower case, with slashes merged, dots resolved, and without
// `;parameters`, a fragment or a trailing slash.
void normalise_path(std::string& out, std::string_view path);

// Drops the port and a final dot.
[[nodiscard]] std::string_view bare_host(std::string_view host);

}  // namespace headgate
