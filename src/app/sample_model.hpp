#pragma once

#include <string_view>

#include "admin/http_server.hpp"

namespace headgate {

// The demo's stand-in for a provider: answers a chat completion in OpenAI's format, streamed or not, with its usage.
// A stream's pace is kept on `server`.
[[nodiscard]] HttpReply sample_chat_completion(std::string_view body, HttpServer& server);

}  // namespace headgate
