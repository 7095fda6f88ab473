#pragma once

#include <filesystem>
#include <memory>

#include "base/log.hpp"
#include "store/local_counters.hpp"

namespace headgate {

enum class CountersFrom {
    file,
    // They come by `inherit`, and are saved once the predecessor has let go of the file.
    predecessor,
};

// Counters in memory that a thread of their own saves to `path`; `clock` and `log` are used from that thread too.
// Throws std::runtime_error, with a message for the operator, if the file is locked, newer or cannot be opened.
[[nodiscard]] std::unique_ptr<LocalCounters> make_file_counters(const std::filesystem::path& path, const Clock& clock,
                                                                Log& log, CountersFrom origin = CountersFrom::file);

}  // namespace headgate
