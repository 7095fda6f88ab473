#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "net/event_loop.hpp"

// Names become addresses through Asio's resolver. A name that has none, or cannot be looked up, gives an empty list.
namespace headgate {

// Waits for the answer.
[[nodiscard]] std::vector<IpAddress> resolve_name(const std::string& name);
// Calls `done` later on `loop`, unless the loop stops first. A look-up cannot be cancelled.
void resolve_name(EventLoop& loop, const std::string& name, std::function<void(std::vector<IpAddress>)> done);

}  // namespace headgate
