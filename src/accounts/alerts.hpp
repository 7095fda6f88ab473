#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "accounts/database.hpp"
#include "limit/charges.hpp"
#include "limit/verdict.hpp"

namespace headgate {

// A key has reached one of a limit's `notify` thresholds.
struct Alert {
    std::string limit;
    std::string key;
    // In hundredths of a percent.
    unsigned threshold = 0;
    Units used = 0;
    Units quota = 0;
    Unit unit = Unit::count;
    WallTime time;
    // Until then, the threshold is not announced again.
    WallTime window_end;
    // An earlier alert whose `window_end` is after this belongs to the same window.
    WallTime same_window_after;
};

// Queues a webhook, unless some node has announced that threshold for the key in this window.
void record_alert(Database& database, const Alert& alert);
void prune_alerts(Database& database, WallTime now);

// Finds the alerts of one limit among one worker's charges. It remembers them only to spare the database.
class ThresholdWatcher {
public:
    // `spec` outlives this.
    ThresholdWatcher(const LimitSpec& spec, std::vector<unsigned> thresholds)
        : spec_{spec}, thresholds_{std::move(thresholds)} {}

    // `settled` is what the charge came to, or nothing if it was not taken. `decided` is the time of the verdict.
    [[nodiscard]] std::vector<Alert> observe(const Charge& charge, const Outcome& outcome, std::optional<Units> settled,
                                             WallTime decided);

private:
    struct Announced {
        unsigned threshold = 0;
        WallTime until;
    };

    const LimitSpec& spec_;
    std::vector<unsigned> thresholds_;
    absl::flat_hash_map<std::string, Announced> announced_;
};

}  // namespace headgate
