#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"

namespace headgate {

struct Endpoint {
    IpAddress address;
    std::uint16_t port = 0;

    [[nodiscard]] std::string to_string() const { return HostPort{address.to_string(), port}.to_string(); }
    friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
};

// An endpoint as system calls take and give it.
class SocketAddress {
public:
    SocketAddress() = default;
    explicit SocketAddress(const Endpoint& endpoint);

    [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
    [[nodiscard]] socklen_t& length() { return length_; }
    [[nodiscard]] int family() const { return storage_.sin6_family; }
    [[nodiscard]] Endpoint endpoint() const;

private:
    sockaddr_in6 storage_{};
    socklen_t length_ = sizeof storage_;
};

// Asks the system's resolver, and waits for it. Empty when the name has no address.
[[nodiscard]] std::vector<IpAddress> resolve_name(const std::string& name);

}  // namespace headgate
