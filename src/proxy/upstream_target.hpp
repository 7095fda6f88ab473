#pragma once

#include <string>
#include <string_view>

#include "message/client_stream.hpp"

namespace headgate {

// Makes `out` the target without `prefix`, which is empty or a path with no slash at its end. A target outside the
// prefix is an error, and so is any spelling of `..`, since upstreams differ in which they act on.
[[nodiscard]] HttpError strip_target(std::string_view target, std::string_view prefix, std::string& out);

}  // namespace headgate
