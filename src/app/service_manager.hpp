#pragma once

#include <string_view>

namespace headgate {

// Tells systemd, as sd_notify does, if it asked to be told: `READY=1`, `MAINPID=123`.
void notify_service_manager(std::string_view state);

}  // namespace headgate
