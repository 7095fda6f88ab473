#pragma once

#include "admin/admin_backend.hpp"
#include "admin/admin_reply.hpp"
#include "metrics/metrics.hpp"

// The replies that only read.
namespace headgate {

[[nodiscard]] HttpReply metrics_report(AdminBackend& gateway, const Metrics& metrics, WallTime started);
[[nodiscard]] HttpReply status_report(AdminBackend& gateway, const Metrics& metrics, Duration uptime);
[[nodiscard]] HttpReply limits_report(AdminBackend& gateway, const Metrics& metrics);
[[nodiscard]] HttpReply top_report(const Metrics& metrics, LimitIndex limit, SteadyTime now);
// At most `most` of them, those that end last first.
[[nodiscard]] HttpReply bans_report(std::vector<Ban> bans, std::size_t most, WallTime now);
[[nodiscard]] HttpReply reload_report(const ReloadStatus& reload);
[[nodiscard]] HttpReply counter_report(const CounterReading& reading, std::string_view key);

}  // namespace headgate
