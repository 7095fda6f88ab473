#pragma once

#include <string>

#include "message/local_reply.hpp"

namespace headgate {

[[nodiscard]] bool is_grpc_call(const Request& request);

// Turns a refusal or a problem into the status that a gRPC client understands. `space` keeps the new fields' text.
void make_grpc_error(LocalReply& reply, std::string& space);

}  // namespace headgate
