#pragma once

#include <nlohmann/json_fwd.hpp>

#include "admin/http_message.hpp"

namespace headgate {

[[nodiscard]] HttpReply json_reply(const nlohmann::ordered_json& body, unsigned status = 200);
[[nodiscard]] HttpReply store_unreachable();
[[nodiscard]] HttpReply database_unreachable(std::string_view cause);

}  // namespace headgate
