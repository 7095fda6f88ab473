#pragma once

#include <string>

#include "message/local_reply.hpp"

namespace headgate {

[[nodiscard]] bool is_grpc_call(const Request& request);
// Escapes `text` for the field `grpc-message`.
void append_grpc_message(std::string& out, std::string_view text);

// Turns a refusal or a problem into the status that a gRPC client understands. `space` keeps the new fields' text.
void make_grpc_error(LocalReply& reply, std::string& space);

}  // namespace headgate
