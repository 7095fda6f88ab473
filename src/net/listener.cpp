#include "net/listener.hpp"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>

namespace headgate {
namespace {

// The kernel lowers it to net.core.somaxconn.
constexpr int listen_backlog = 65535;
constexpr int accepts_per_turn = 32;
constexpr Duration accept_pause = std::chrono::milliseconds{50};

void set_socket_option(const Descriptor& socket, int level, int name, int value) {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

bool has_ipv6() {
    return static_cast<bool>(Descriptor{::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)});
}

IpAddress address_to_bind(const HostPort& address) {
    if (address.host.empty()) return has_ipv6() ? IpAddress{} : IpAddress::from_v4({0, 0, 0, 0});
    const std::vector<IpAddress> found = resolve_name(address.host);
    if (found.empty()) throw std::runtime_error{fmt::format("cannot listen on {}: no such host", address.to_string())};
    const auto v4 = std::find_if(found.begin(), found.end(), [](const IpAddress& one) { return one.is_v4(); });
    return v4 != found.end() ? *v4 : found.front();
}

}  // namespace

ListeningSockets listen_on(const HostPort& address, std::size_t count) {
    const auto require = [&address](bool succeeded) {
        if (succeeded) return;
        const std::string cause = std::generic_category().message(errno);
        throw std::runtime_error{fmt::format("cannot listen on {}: {}", address.to_string(), cause)};
    };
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

Acceptor::Acceptor(EventLoop& loop, Descriptor socket, AcceptObserver& observer)
    : loop_{loop},
      socket_{std::move(socket)},
      observer_{observer},
      seat_{loop.poller().join(socket_.get(), *this)},
      retry_{loop.deadlines(), *this} {}

void Acceptor::on_turn() {
    if (accept_waiting(accepts_per_turn)) loop_.poller().wake(seat_);
}

bool Acceptor::accept_waiting(int most) {
    for (int i = 0; i < most; ++i) {
        // An accept that finds nothing still builds and destroys a socket; asking first is far cheaper.
        pollfd waiting{.fd = socket_.get(), .events = POLLIN};
        if (::poll(&waiting, 1, 0) == 0) return false;
        SocketAddress peer;
        Descriptor connection{::accept4(socket_.get(), peer.get(), &peer.length(), SOCK_NONBLOCK | SOCK_CLOEXEC)};
        if (connection) {
            observer_.on_accepted(std::move(connection), peer.endpoint().address);
        } else if (errno == EAGAIN) {
            return false;
        } else if (errno != ECONNABORTED) {
            if ((errno == EMFILE || errno == ENFILE) && observer_.on_out_of_descriptors()) continue;
            retry_.set(loop_.recent() + accept_pause);
            return false;
        }
    }
    return true;
}

}  // namespace headgate
