#include "net/listener.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "net/resolver.hpp"

namespace headgate {
namespace {

// The kernel lowers it to net.core.somaxconn.
constexpr int listen_backlog = 65535;

[[noreturn]] void fail_to_listen(const HostPort& address, std::string_view cause) {
    throw std::runtime_error{fmt::format("cannot listen on {}: {}", address.to_string(), cause)};
}

void require_to_listen(bool succeeded, const HostPort& address) {
    if (!succeeded) fail_to_listen(address, std::generic_category().message(errno));
}

void set_socket_option(const Descriptor& socket, int level, int name, int value) {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

bool has_ipv6() {
    return static_cast<bool>(Descriptor{::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)});
}

IpAddress address_to_bind(const HostPort& address) {
    if (address.host.empty()) return has_ipv6() ? IpAddress{} : IpAddress::from_v4({0, 0, 0, 0});
    const std::vector<IpAddress> found = resolve_name(address.host);
    if (found.empty()) fail_to_listen(address, "no such host");
    const auto v4 = std::find_if(found.begin(), found.end(), [](const IpAddress& one) { return one.is_v4(); });
    return v4 != found.end() ? *v4 : found.front();
}

// A process that was killed leaves its socket's file behind.
void remove_stale_socket(const HostPort& address, SocketAddress& local) {
    struct stat file {};
    if (::lstat(address.unix_path().c_str(), &file) != 0) return;
    if (!S_ISSOCK(file.st_mode)) fail_to_listen(address, "a file that is not a socket has this path");
    const Descriptor probe{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (::connect(probe.get(), local.get(), local.length()) == 0 || errno == EAGAIN) {
        fail_to_listen(address, "the socket is in use by another process");
    }
    require_to_listen(errno == ECONNREFUSED && ::unlink(address.unix_path().c_str()) == 0, address);
}

ListeningSockets listen_on_unix_socket(const HostPort& address, mode_t mode) {
    ListeningSockets result{Endpoint::of(address, {})};
    SocketAddress local{result.endpoint};
    remove_stale_socket(address, local);
    const Descriptor& socket =
        result.sockets.emplace_back(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    // Nobody can connect before `listen`, so the mode is in force for all.
    require_to_listen(socket && ::bind(socket.get(), local.get(), local.length()) == 0 &&
                          ::chmod(result.endpoint.path.c_str(), mode) == 0 &&
                          ::listen(socket.get(), listen_backlog) == 0,
                      address);
    return result;
}

}  // namespace

ListeningSockets listen_on(const HostPort& address, std::size_t count, mode_t mode) {
    if (address.is_unix()) return listen_on_unix_socket(address, mode);
    const auto require = [&address](bool succeeded) { require_to_listen(succeeded, address); };
    ListeningSockets result{{address_to_bind(address), address.port}};
    while (result.sockets.size() < count) {
        SocketAddress local{result.endpoint};
        Descriptor socket{::socket(local.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
        require(static_cast<bool>(socket));
        set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        // Accepted connections inherit it.
        set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
        if (local.family() == AF_INET6) set_socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        // The first binds without SO_REUSEPORT, so that it fails if another gateway has the port.
        if (!result.sockets.empty()) set_socket_option(socket, SOL_SOCKET, SO_REUSEPORT, 1);
        require(::bind(socket.get(), local.get(), local.length()) == 0);
        if (count > 1) set_socket_option(socket, SOL_SOCKET, SO_REUSEPORT, 1);
        require(::listen(socket.get(), listen_backlog) == 0);
        require(::getsockname(socket.get(), local.get(), &local.length()) == 0);
        result.endpoint = local.endpoint();
        result.sockets.push_back(std::move(socket));
    }
    return result;
}

}  // namespace headgate
