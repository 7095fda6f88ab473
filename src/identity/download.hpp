#pragma once

#include <atomic>
#include <string>

namespace headgate {

// The body at an http(s) URL: at most 1 MiB, within 5 seconds. Gives up soon after `cancelled` is set.
// Throws BadInput, whose message never holds the URL, since that may carry a credential.
[[nodiscard]] std::string download(const std::string& url, const std::atomic<bool>& cancelled);

}  // namespace headgate
