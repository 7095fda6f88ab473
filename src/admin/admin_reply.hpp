#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace headgate {

struct AdminReply {
    unsigned status = 200;
    std::string content_type;
    std::vector<std::pair<std::string, std::string>> headers;
    std::string body;
};

using AdminCallback = std::function<void(AdminReply)>;

[[nodiscard]] AdminReply json_reply(const nlohmann::ordered_json& body, unsigned status = 200);
// An RFC 9457 problem, with `detail` saying what is wrong and what to do.
[[nodiscard]] AdminReply problem_reply(unsigned status, std::string_view detail);
[[nodiscard]] AdminReply store_unreachable();

}  // namespace headgate
