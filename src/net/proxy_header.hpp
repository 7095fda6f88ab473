#pragma once

#include <optional>
#include <string_view>

#include "base/address.hpp"

namespace headgate {

inline constexpr std::size_t max_proxy_header = 4096;

// The start of a connection, read as a PROXY protocol header of version 1 or 2.
struct ProxyHeader {
    enum class Status { complete, incomplete, malformed };

    Status status = Status::malformed;
    std::size_t size = 0;
    // Unset when the proxy speaks for itself, as in a health check.
    std::optional<IpAddress> client;
};

[[nodiscard]] ProxyHeader parse_proxy_header(std::string_view bytes);

}  // namespace headgate
