#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <memory>

#include "base/address.hpp"
#include "net/event_loop.hpp"
#include "net/socket.hpp"

namespace headgate {

class ConnectionSet;

// What is being spoken on a client's connection. It is destroyed after the connection has closed, never during a call.
class Protocol : public DeferredDeletable {
public:
    virtual void on_ready() = 0;
    virtual void read_ahead() {}
    virtual void on_deadline() = 0;
    // The gateway is stopping: finish what has begun, then close.
    virtual void on_drain() = 0;
    // Whether the request under way cannot go on until the client sends or reads.
    [[nodiscard]] virtual bool awaits_client() const { return false; }
};

// One accepted connection. It belongs to its set until it is closed.
class ClientConnection final : public DeferredDeletable,
                               public boost::intrusive::list_base_hook<>,
                               SocketObserver,
                               DeadlineObserver {
public:
    ClientConnection(ConnectionSet& set, Descriptor descriptor, const IpAddress& peer, bool trusted);
    ~ClientConnection() override;

    void speak(std::unique_ptr<Protocol> protocol);
    // Safe at any time and more than once: the object lives to the end of the loop's turn.
    void close();
    [[nodiscard]] bool is_closed() const { return closed_; }

    // Whether a request is under way. A connection without one may be closed to make room.
    void set_busy(bool busy);
    void set_timeout(Duration from_now);
    void cancel_timeout() { deadline_.cancel(); }
    // Waits for the next request: for `timeouts.idle`, or only for one already on its way when draining.
    void set_idle_timeout();

    // Puts the client that a PROXY header names in the peer's place. False when it has too many connections.
    [[nodiscard]] bool adopt_peer(const IpAddress& client, bool trusted);

    [[nodiscard]] Socket& socket() { return socket_; }
    [[nodiscard]] const IpAddress& peer() const { return peer_; }
    [[nodiscard]] ConnectionSet& set() { return set_; }

private:
    friend class ConnectionSet;

    void on_ready() override;
    void read_ahead() override {
        if (protocol_) protocol_->read_ahead();
    }
    void on_deadline() override { protocol_->on_deadline(); }

    ConnectionSet& set_;
    Socket socket_;
    Deadline deadline_;
    IpAddress peer_;
    // When its last request ended, or, during one, when the client was last heard of.
    SteadyTime idle_since_;
    // Null until it is admitted.
    std::unique_ptr<Protocol> protocol_;
    bool trusted_;
    bool counted_by_address_ = false;
    bool busy_ = false;
    bool closed_ = false;
};

}  // namespace headgate
