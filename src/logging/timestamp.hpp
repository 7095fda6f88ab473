#pragma once

#include <string>

#include "base/time.hpp"

namespace headgate {

// 2024-01-01T00:00:00.000000Z
void append_rfc3339(std::string& out, WallTime time);
// 01/Jan/2024:00:00:00 +0000
void append_common_log_time(std::string& out, WallTime time);

}  // namespace headgate
