#pragma once

#include <string_view>

namespace headgate {

// `line` without what Docker, Compose, Kubernetes or syslog have put before it.
[[nodiscard]] std::string_view without_log_prefix(std::string_view line);

}  // namespace headgate
