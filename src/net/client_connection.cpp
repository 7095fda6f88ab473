#include "net/client_connection.hpp"

#include "net/connection_set.hpp"

namespace headgate {
namespace {

constexpr Duration grace_for_a_request_on_its_way = std::chrono::milliseconds{250};

}  // namespace

ClientConnection::ClientConnection(ConnectionSet& set, Descriptor descriptor, const IpAddress& peer, bool trusted)
    : set_{set},
      socket_{set.loop().poller(), std::move(descriptor), *this},
      deadline_{set.loop().deadlines(), *this},
      peer_{peer},
      trusted_{trusted} {}

ClientConnection::~ClientConnection() {
    protocol_.reset();
}

void ClientConnection::on_ready() {
    if (busy_) idle_since_ = set_.loop().recent();
    if (protocol_) protocol_->on_ready();
}

void ClientConnection::speak(std::unique_ptr<Protocol> protocol) {
    if (protocol_) {
        set_.loop().retire(std::move(protocol_));
        socket_.wake();
    }
    protocol_ = std::move(protocol);
}

void ClientConnection::close() {
    if (std::exchange(closed_, true)) return;
    socket_.close();
    deadline_.cancel();
    set_.dismiss(*this);
}

void ClientConnection::set_busy(bool busy) {
    if (!closed_ && busy != busy_) set_.move(*this, busy);
}

void ClientConnection::set_timeout(Duration from_now) {
    if (!closed_) deadline_.set(set_.loop().recent() + from_now);
}

void ClientConnection::set_idle_timeout() {
    const Timeouts& timeouts = set_.timeouts();
    set_timeout(set_.is_draining() ? grace_for_a_request_on_its_way : trusted_ ? timeouts.trusted_idle : timeouts.idle);
}

bool ClientConnection::adopt_peer(const IpAddress& client, bool trusted) {
    peer_ = client;
    return trusted || set_.count_by_address(*this);
}

}  // namespace headgate
