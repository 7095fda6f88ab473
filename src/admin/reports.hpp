#pragma once

#include "admin/admin_backend.hpp"
#include "admin/admin_reply.hpp"
#include "metrics/metrics.hpp"

// The replies that only read.
namespace headgate {

[[nodiscard]] AdminReply metrics_report(AdminBackend& gateway, const Metrics& metrics, WallTime started);
[[nodiscard]] AdminReply status_report(AdminBackend& gateway, const Metrics& metrics, Duration uptime);
[[nodiscard]] AdminReply limits_report(AdminBackend& gateway, const Metrics& metrics);
[[nodiscard]] AdminReply top_report(const Metrics& metrics, LimitIndex limit, SteadyTime now);
// At most `most` of them, those that end last first.
[[nodiscard]] AdminReply bans_report(std::vector<Ban> bans, std::size_t most, WallTime now);
[[nodiscard]] AdminReply reload_report(const ReloadStatus& reload);
[[nodiscard]] AdminReply counter_report(const CounterReading& reading, std::string_view key);

}  // namespace headgate
