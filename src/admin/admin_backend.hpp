#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "accounts/accounts.hpp"
#include "base/metric_sink.hpp"
#include "config/config.hpp"
#include "store/store.hpp"

namespace headgate {

// How the latest attempt to load the rules went; at first, the load at start.
struct ReloadStatus {
    WallTime at;
    // When there are any, the old rules stayed in force.
    std::vector<std::string> errors;
    // The rules' own, limits that started afresh, and settings that wait for a restart.
    std::vector<std::string> warnings;
    std::uint64_t succeeded = 0;
    std::uint64_t failed = 0;
};

// The running gateway, as the admin API sees it. All calls come from the control thread, and callbacks run there.
class AdminBackend {
public:
    virtual ~AdminBackend() = default;
    // The rules in force; `counters` is configured with their limits.
    [[nodiscard]] virtual std::shared_ptr<const Config> config() const = 0;
    [[nodiscard]] virtual Counters& counters() = 0;
    [[nodiscard]] virtual Accounts& accounts() = 0;
    // Any thread may call this.
    [[nodiscard]] virtual Log& log() = 0;
    [[nodiscard]] virtual bool is_ready() const = 0;
    [[nodiscard]] virtual const ReloadStatus& last_reload() const = 0;
    virtual void reload(std::function<void(const ReloadStatus&)> done) = 0;
    // Connections, upstream health and dropped log lines. Not what `counters`, `accounts` and `last_reload` tell.
    virtual void report(MetricSink& sink) const = 0;
};

}  // namespace headgate
