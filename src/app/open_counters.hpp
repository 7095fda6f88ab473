#pragma once

#include <memory>
#include <vector>

#include "net/event_loop.hpp"
#include "settings/settings.hpp"
#include "store/file_counters.hpp"

namespace headgate {

// The counters that `store` asks for. No loop is running yet; all of them outlive the counters.
// Throws std::runtime_error with a message for the operator.
[[nodiscard]] std::unique_ptr<LocalCounters> open_counters(const StoreSettings& store, EventLoop& control,
                                                           const std::vector<EventLoop*>& workers, Log& log,
                                                           CountersFrom origin);

}  // namespace headgate
