#pragma once

#include <string>

#include "replay/summary.hpp"

namespace headgate {

// One page that needs nothing else, not even scripts.
[[nodiscard]] std::string html_report(const Summary& summary, const Config& config, const std::string& rules_file);

}  // namespace headgate
