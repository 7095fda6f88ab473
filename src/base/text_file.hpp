#pragma once

#include <filesystem>
#include <string>

namespace headgate {

// A whole file as UTF-8 without a byte order mark; UTF-16 with a mark is converted.
// Throws BadInput if it cannot be read, is not text, or is larger than `max_mebibytes`.
[[nodiscard]] std::string read_text_file(const std::filesystem::path& file, std::size_t max_mebibytes);

}  // namespace headgate
