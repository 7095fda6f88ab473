#pragma once

#include <optional>
#include <string_view>

#include "admin/admin_reply.hpp"

namespace headgate {

// The dashboard's page, at `/`, one of the files that it loads, or the OpenAPI document. None holds any data.
[[nodiscard]] std::optional<HttpReply> find_dashboard_file(std::string_view path);

}  // namespace headgate
