#pragma once

#include <functional>

#include "admin/admin_backend.hpp"
#include "admin/admin_reply.hpp"
#include "message/head.hpp"
#include "metrics/metrics.hpp"

namespace headgate {

// The admin listener's routes, apart from any transport. All calls come from the control thread.
class AdminApi {
public:
    AdminApi(AdminBackend& gateway, Metrics& metrics, Executor& control);

    // Calls `done` once, inline or later.
    void handle(const HttpRequest& request, HttpCallback done);

private:
    void route(const RequestHead& head, const HttpCallback& done);
    void route_limit(const RequestHead& head, std::string_view rest, const HttpCallback& done);
    void list_bans(const RequestHead& head, const HttpCallback& done);

    AdminBackend& gateway_;
    Metrics& metrics_;
    Executor& control_;
    Instant started_;
};

}  // namespace headgate
