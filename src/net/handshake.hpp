#pragma once

#include <memory>

#include "net/client_connection.hpp"
#include "net/tls.hpp"

namespace headgate {

class HandshakeObserver {
public:
    [[nodiscard]] virtual bool is_trusted_proxy(const IpAddress& peer) const = 0;
    // The handshake is over: gives the connection its protocol.
    virtual void begin_http(ClientConnection& connection) = 0;

protected:
    ~HandshakeObserver() = default;
};

// What comes before HTTP: a PROXY header, a TLS handshake, or both. It runs under the header timeout.
class Handshake final : public Protocol {
public:
    Handshake(ClientConnection& connection, HandshakeObserver& observer, bool expects_proxy_header,
              std::shared_ptr<const ServerTls> tls);

    void on_ready() override;
    void on_deadline() override { connection_.close(); }
    void on_drain() override { connection_.set_idle_timeout(); }

private:
    Io read_proxy_header();
    Io shake_hands();

    ClientConnection& connection_;
    HandshakeObserver& observer_;
    bool expects_proxy_header_;
    std::shared_ptr<const ServerTls> tls_;
};

}  // namespace headgate
