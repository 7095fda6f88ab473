#pragma once

#include <string>
#include <vector>

#include "envoy/ratelimit_config.hpp"

namespace headgate::envoy {

// A rules file that decides as envoyproxy/ratelimit does with `domains`. What it cannot do alike is added to `notes`.
// Throws BadInput if there are too many limits.
[[nodiscard]] std::string import_rules(const std::vector<ConfiguredDomain>& domains, std::vector<std::string>& notes);

}  // namespace headgate::envoy
