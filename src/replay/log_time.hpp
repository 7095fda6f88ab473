#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

// Times as logs write them, from 1970 to 2199. Abseil's parser would take longer than all the rest of a line.
namespace headgate {

// `2030-01-02T03:04:05.678+01:00`; also with a space for the T, or `+0100`.
[[nodiscard]] std::optional<WallTime> parse_rfc3339_time(std::string_view text);
// `02/Jan/2030:03:04:05 +0100`, perhaps with a fraction of a second.
[[nodiscard]] std::optional<WallTime> parse_common_log_time(std::string_view text);
// Either of those.
[[nodiscard]] std::optional<WallTime> parse_log_time(std::string_view text);
// Seconds since 1970, to the microsecond.
[[nodiscard]] std::optional<WallTime> from_unix_seconds(double seconds);

// In UTC, by a strftime pattern.
[[nodiscard]] std::string format_utc(WallTime time, std::string_view pattern = "%Y-%m-%d %H:%M:%S");

}  // namespace headgate
