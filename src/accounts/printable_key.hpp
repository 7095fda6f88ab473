#pragma once

#include <string>
#include <string_view>

// A counter's key holds whatever bytes a client sent, while JSON and the database take only UTF-8.
namespace headgate {

// Leaves UTF-8 as it is, and otherwise writes each byte past ASCII as %XX, as keys already write spaces.
void append_printable_key(std::string& out, std::string_view key);
[[nodiscard]] std::string printable_key(std::string_view key);
// The reverse.
[[nodiscard]] std::string original_key(std::string_view printable);

// Appends `name=value`, with the value percent-encoded.
void append_query_parameter(std::string& out, std::string_view name, std::string_view value);

}  // namespace headgate
