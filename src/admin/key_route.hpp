#pragma once

#include "admin/admin_backend.hpp"
#include "admin/admin_reply.hpp"
#include "message/head.hpp"

namespace headgate {

// `/v1/limits/NAME/key`: DELETE resets the counter and PUT bans it, and every method then reads it.
void handle_key_route(const RequestHead& head, LimitIndex limit, AdminBackend& gateway, const Clock& clock,
                      const HttpCallback& done);

}  // namespace headgate
