#pragma once

#include "admin/admin_backend.hpp"
#include "admin/http_message.hpp"
#include "metrics/history.hpp"

namespace headgate {

// The admin listener's routes, apart from any transport. All calls come from the control thread.
class AdminApi {
public:
    AdminApi(AdminBackend& gateway, Metrics& metrics, Executor& control);

    // Samples the traffic from now on, for /v1/history.
    void keep_history();
    // Calls `done` once: inline, or later from any thread.
    void handle(const HttpRequest& request, HttpCallback done);

private:
    void route(const HttpRequest& request, const HttpCallback& done);

    AdminBackend& gateway_;
    Metrics& metrics_;
    Executor& control_;
    Instant started_;
    History history_;
};

}  // namespace headgate
