#include "net/handshake.hpp"

#include <array>

#include "net/proxy_header.hpp"

namespace headgate {

Handshake::Handshake(ClientConnection& connection, HandshakeObserver& observer, bool expects_proxy_header,
                     std::shared_ptr<const ServerTls> tls)
    : connection_{connection}, observer_{observer}, expects_proxy_header_{expects_proxy_header}, tls_{std::move(tls)} {}

void Handshake::on_ready() {
    Io status = expects_proxy_header_ ? read_proxy_header() : Io::done;
    if (status == Io::done && tls_) status = shake_hands();
    if (status == Io::done) {
        observer_.begin_http(connection_);
    } else if (status != Io::blocked) {
        connection_.close();
    }
}

// Peeks, then reads the header and no more: what follows belongs to TLS or HTTP.
Io Handshake::read_proxy_header() {
    Socket& socket = connection_.socket();
    std::array<char, max_proxy_header> bytes;
    const Transfer seen = socket.peek(bytes);
    if (seen.status != Io::done) return seen.status;
    const ProxyHeader header = parse_proxy_header({bytes.data(), seen.bytes});
    if (header.status == ProxyHeader::Status::incomplete && !socket.peer_finished()) return Io::blocked;
    if (header.status != ProxyHeader::Status::complete) return Io::failed;
    if (socket.read({bytes.data(), header.size}).bytes != header.size) return Io::failed;
    expects_proxy_header_ = false;
    if (!header.client) return Io::done;
    return connection_.adopt_peer(*header.client, observer_.is_trusted_proxy(*header.client)) ? Io::done : Io::failed;
}

Io Handshake::shake_hands() {
    Socket& socket = connection_.socket();
    if (!socket.is_tls()) {
        // A silent connection is not worth a session's memory.
        if (!socket.may_read()) return Io::blocked;
        if (!socket.start_tls(tls_->start())) return Io::failed;
    }
    return socket.handshake();
}

}  // namespace headgate
