#pragma once

#include <vector>

#include "net/endpoint.hpp"
#include "net/event_loop.hpp"

namespace headgate {

struct ListeningSockets {
    Endpoint endpoint;
    // The kernel spreads new connections over them.
    std::vector<Descriptor> sockets;
};

// Throws std::runtime_error, naming the address and the cause.
[[nodiscard]] ListeningSockets listen_on(const HostPort& address, std::size_t count);

class AcceptObserver {
public:
    virtual void on_accepted(Descriptor connection, const IpAddress& peer) = 0;
    // Returns whether it has freed one.
    virtual bool on_out_of_descriptors() = 0;

protected:
    ~AcceptObserver() = default;
};

// Accepts from one listening socket for as long as it lives.
class Acceptor final : Pollable, DeadlineObserver {
public:
    Acceptor(EventLoop& loop, Descriptor socket, AcceptObserver& observer);
    Acceptor(const Acceptor&) = delete;
    Acceptor& operator=(const Acceptor&) = delete;
    ~Acceptor() { loop_.poller().leave(seat_); }

    // Takes the connections that the kernel has already established. Returns whether more are waiting.
    bool accept_waiting(int most);

private:
    void on_turn() override;
    void on_deadline() override { on_turn(); }

    EventLoop& loop_;
    Descriptor socket_;
    AcceptObserver& observer_;
    Poller::Seat seat_;
    Deadline retry_;
};

}  // namespace headgate
