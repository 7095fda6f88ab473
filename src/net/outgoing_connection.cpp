#include "net/outgoing_connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <system_error>

namespace headgate {

OutgoingConnection::OutgoingConnection(EventLoop& loop, const Endpoint& endpoint, const ClientTls* tls,
                                       const std::string& host, SocketObserver& observer)
    : tls_{tls}, host_{host}, socket_{loop.poller(), start_connecting(endpoint), observer} {}

Descriptor OutgoingConnection::start_connecting(const Endpoint& endpoint) {
    SocketAddress address{endpoint};
    Descriptor descriptor{::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    const int on = 1;
    if (descriptor && endpoint.path.empty()) ::setsockopt(descriptor.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (descriptor && (::connect(descriptor.get(), address.get(), address.length()) == 0 || errno == EINPROGRESS)) {
        return descriptor;
    }
    error_ = errno;
    return {};
}

Io OutgoingConnection::establish() {
    if (!socket_.is_tls()) {
        if (socket_.is_broken()) return Io::failed;
        if (!socket_.may_write()) return Io::blocked;
        if (tls_ == nullptr) return Io::done;
        if (!socket_.start_tls(tls_->start(host_))) return Io::failed;
    }
    const Io status = socket_.handshake();
    return status == Io::closed ? Io::failed : status;
}

std::string OutgoingConnection::failure() const {
    if (error_ == EAGAIN) return "its queue of connections is full";
    return error_ != 0 ? std::generic_category().message(error_) : socket_.failure();
}

}  // namespace headgate
