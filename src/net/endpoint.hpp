#pragma once

#include <sys/socket.h>

#include <string>

#include "base/address.hpp"

namespace headgate {

struct Endpoint {
    IpAddress address;
    std::uint16_t port = 0;
    // Set for a Unix socket, whose address counts as 127.0.0.1.
    std::string path;

    // `address` is one that `name.host` resolves to. It is not used for a Unix socket.
    [[nodiscard]] static Endpoint of(const HostPort& name, const IpAddress& address);
    [[nodiscard]] std::string to_string() const;
    friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
};

// An endpoint as system calls take and give it.
class SocketAddress {
public:
    SocketAddress() = default;
    explicit SocketAddress(const Endpoint& endpoint);

    [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
    [[nodiscard]] socklen_t& length() { return length_; }
    [[nodiscard]] int family() const { return storage_.ss_family; }
    // Without the path.
    [[nodiscard]] Endpoint endpoint() const;

private:
    template <class Address>
    void store(const Address& address);
    template <class Address>
    [[nodiscard]] Address load() const;

    sockaddr_storage storage_{};
    socklen_t length_ = sizeof storage_;
};

}  // namespace headgate
