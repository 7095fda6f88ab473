#include "upstream/connection.hpp"

#include <netinet/tcp.h>

#include <system_error>

namespace headgate {

std::unique_ptr<UpstreamConnection> UpstreamConnection::open(EventLoop& loop, std::shared_ptr<Backend> backend,
                                                             SocketObserver& observer) {
    SocketAddress address{backend->endpoint()};
    Descriptor descriptor{::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    int refusal = descriptor ? 0 : errno;
    if (refusal == EMFILE || refusal == ENFILE) return nullptr;
    if (descriptor) {
        const int on = 1;
        ::setsockopt(descriptor.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        if (::connect(descriptor.get(), address.get(), address.length()) != 0 && errno != EINPROGRESS) refusal = errno;
    }
    return std::make_unique<UpstreamConnection>(loop, std::move(backend), std::move(descriptor), refusal, observer);
}

UpstreamConnection::UpstreamConnection(EventLoop& loop, std::shared_ptr<Backend> backend, Descriptor descriptor,
                                       int refusal, SocketObserver& observer)
    : backend_{std::move(backend)},
      socket_{loop.poller(), std::move(descriptor), observer},
      codec_{loop.buffers()},
      refusal_{refusal} {
    codec_.attach(&socket_);
}

Io UpstreamConnection::establish() {
    if (!socket_.is_tls()) {
        if (refusal_ != 0 || socket_.is_broken()) return Io::failed;
        if (!socket_.may_write()) return Io::blocked;
        if (backend_->tls() == nullptr) return Io::done;
        if (!socket_.start_tls(backend_->tls()->start(backend_->url().address.host))) return Io::failed;
    }
    const Io status = socket_.handshake();
    return status == Io::closed ? Io::failed : status;
}

std::string UpstreamConnection::failure() const {
    return refusal_ != 0 ? std::generic_category().message(refusal_) : socket_.failure();
}

bool UpstreamConnection::is_quiet() {
    char stray = 0;
    return !codec_.has_input() && !socket_.peer_finished() && socket_.read({&stray, 1}).status == Io::blocked;
}

}  // namespace headgate
