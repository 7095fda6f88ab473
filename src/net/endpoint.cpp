#include "net/endpoint.hpp"

#include <netinet/in.h>
#include <sys/un.h>

#include <cstring>

namespace headgate {
namespace {

IpAddress unix_socket_address() {
    return IpAddress::from_v4({127, 0, 0, 1});
}

}  // namespace

Endpoint Endpoint::of(const HostPort& name, const IpAddress& address) {
    return name.is_unix() ? Endpoint{unix_socket_address(), 0, name.unix_path()} : Endpoint{address, name.port};
}

std::string Endpoint::to_string() const {
    return (path.empty() ? HostPort{address.to_string(), port} : HostPort::of_unix_path(path)).to_string();
}

template <class Address>
void SocketAddress::store(const Address& address) {
    std::memcpy(&storage_, &address, sizeof address);
    length_ = sizeof address;
}

template <class Address>
Address SocketAddress::load() const {
    Address address{};
    std::memcpy(&address, &storage_, sizeof address);
    return address;
}

SocketAddress::SocketAddress(const Endpoint& endpoint) {
    const IpAddress::Bytes& bytes = endpoint.address.bytes();
    if (!endpoint.path.empty()) {
        sockaddr_un local{.sun_family = AF_UNIX};
        endpoint.path.copy(local.sun_path, sizeof local.sun_path - 1);
        store(local);
    } else if (endpoint.address.is_v4()) {
        sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
        std::memcpy(&v4.sin_addr, bytes.data() + 12, 4);
        store(v4);
    } else {
        sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
        std::memcpy(&v6.sin6_addr, bytes.data(), bytes.size());
        store(v6);
    }
}

Endpoint SocketAddress::endpoint() const {
    if (family() == AF_UNIX) return {unix_socket_address()};
    if (family() == AF_INET) {
        const auto v4 = load<sockaddr_in>();
        std::array<std::uint8_t, 4> octets{};
        std::memcpy(octets.data(), &v4.sin_addr, octets.size());
        return {IpAddress::from_v4(octets), ntohs(v4.sin_port)};
    }
    const auto v6 = load<sockaddr_in6>();
    IpAddress::Bytes bytes{};
    std::memcpy(bytes.data(), &v6.sin6_addr, bytes.size());
    return {IpAddress{bytes}, ntohs(v6.sin6_port)};
}

}  // namespace headgate
