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

    // Calls `done` once, inline or later. `head` need only last for this call.
    void handle(const RequestHead& head, std::function<void(AdminReply)> done);

private:
    [[nodiscard]] std::optional<AdminReply> refuse_stranger(const RequestHead& head) const;
    void route(const RequestHead& head, const AdminCallback& done);
    void route_limit(const RequestHead& head, std::string_view rest, const AdminCallback& done);
    void list_bans(const RequestHead& head, const AdminCallback& done);

    AdminBackend& gateway_;
    Metrics& metrics_;
    Executor& control_;
    Instant started_;
};

}  // namespace headgate
