#include "net/endpoint.hpp"

#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace headgate {

SocketAddress::SocketAddress(const Endpoint& endpoint) {
    const IpAddress::Bytes& bytes = endpoint.address.bytes();
    if (endpoint.address.is_v4()) {
        sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
        std::memcpy(&v4.sin_addr, bytes.data() + 12, 4);
        std::memcpy(&storage_, &v4, sizeof v4);
        length_ = sizeof v4;
    } else {
        storage_.sin6_family = AF_INET6;
        storage_.sin6_port = htons(endpoint.port);
        std::memcpy(&storage_.sin6_addr, bytes.data(), bytes.size());
    }
}

Endpoint SocketAddress::endpoint() const {
    if (family() == AF_INET) {
        sockaddr_in v4{};
        std::memcpy(&v4, &storage_, sizeof v4);
        std::array<std::uint8_t, 4> octets{};
        std::memcpy(octets.data(), &v4.sin_addr, octets.size());
        return {IpAddress::from_v4(octets), ntohs(v4.sin_port)};
    }
    IpAddress::Bytes bytes{};
    std::memcpy(bytes.data(), &storage_.sin6_addr, bytes.size());
    return {IpAddress{bytes}, ntohs(storage_.sin6_port)};
}

std::vector<IpAddress> resolve_name(const std::string& name) {
    if (const auto literal = IpAddress::parse(name)) return {*literal};
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (::getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return {};
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, ::freeaddrinfo};

    std::vector<IpAddress> addresses;
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
        SocketAddress found;
        if (entry->ai_addrlen > found.length()) continue;
        std::memcpy(found.get(), entry->ai_addr, entry->ai_addrlen);
        const IpAddress address = found.endpoint().address;
        if (std::find(addresses.begin(), addresses.end(), address) == addresses.end()) addresses.push_back(address);
    }
    return addresses;
}

}  // namespace headgate
