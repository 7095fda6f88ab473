#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "queue/auto_limits.hpp"
#include "queue/fresh_bans.hpp"
#include "queue/waiting_room.hpp"

namespace headgate {

// What is kept for a `concurrent` limit with `queue` or `auto`: shared by all workers, and carried across reloads.
struct SlotControl {
    static constexpr Units several_amounts = -1;

    WaitingRoom room;
    AutoLimits auto_limits;
    FreshBans bans;
    // The N in force, so that those who wait through a reload are judged by the new one.
    std::atomic<Units> amount{several_amounts};
};

// By LimitIndex; null for a limit that needs none.
using SlotControls = std::vector<std::shared_ptr<SlotControl>>;

// A dry run never delays.
[[nodiscard]] inline bool has_waiting_room(const LimitSpec& limit) {
    return limit.queue && limit.queue->places > 0 && !limit.dry_run;
}

[[nodiscard]] inline bool bans_from_its_queue(const LimitSpec& limit) {
    return has_waiting_room(limit) && limit.ban > Duration{};
}

}  // namespace headgate
