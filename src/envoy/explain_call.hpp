#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"

namespace headgate::envoy {

// Which limits each descriptor of a call meets, as lines of text. `json` is a body for POST /json. Throws BadInput.
[[nodiscard]] std::string explain_call(const Config& config, std::string_view json, WallTime now);

}  // namespace headgate::envoy
