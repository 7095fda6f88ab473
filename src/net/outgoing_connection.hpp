#pragma once

#include <string>

#include "net/endpoint.hpp"
#include "net/event_loop.hpp"
#include "net/tls.hpp"

namespace headgate {

// A connection that the gateway opens, to an upstream or to Redis.
class OutgoingConnection {
public:
    // Starts to connect. `tls` may be null; `host` is the name that it verifies. Both must outlive the handshake.
    OutgoingConnection(EventLoop& loop, const Endpoint& endpoint, const ClientTls* tls, const std::string& host,
                       SocketObserver& observer);

    // Takes TCP and TLS as far as they will go. Call it at once, and after each `on_ready` while it is `blocked`.
    [[nodiscard]] Io establish();
    // Why `establish` failed.
    [[nodiscard]] std::string failure() const;
    [[nodiscard]] bool lacks_descriptor() const { return error_ == EMFILE || error_ == ENFILE; }

    [[nodiscard]] Socket& socket() { return socket_; }
    [[nodiscard]] const Socket& socket() const { return socket_; }

private:
    Descriptor start_connecting(const Endpoint& endpoint);

    const ClientTls* tls_;
    const std::string& host_;
    // What `socket` or `connect` failed with at once, or 0.
    int error_ = 0;
    Socket socket_;
};

}  // namespace headgate
