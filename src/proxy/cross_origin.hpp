#pragma once

#include "proxy/request_context.hpp"

namespace headgate {

// Without `cors`: lets the page that made the request read a reply of the gateway's own, whatever its origin.
void allow_any_origin(const RequestContext& request, LocalReply& local_reply);

}  // namespace headgate
