#pragma once

#include <memory>

#include "base/address.hpp"
#include "net/event_loop.hpp"

namespace headgate {

class AcceptObserver {
public:
    virtual void on_accepted(Descriptor connection, const IpAddress& peer) = 0;
    // Returns whether it has freed one.
    virtual bool on_out_of_descriptors() = 0;

protected:
    ~AcceptObserver() = default;
};

// Accepts from a listening socket, which must outlive it. Other threads and processes may accept from it too.
class Acceptor final : DeadlineObserver {
public:
    Acceptor(EventLoop& loop, const Descriptor& socket, AcceptObserver& observer);
    ~Acceptor();

    // Takes the connections that the kernel has already established. False after an error that may last.
    bool accept_waiting(int most);

private:
    struct Watch;

    void await_connections();
    void on_deadline() override { await_connections(); }

    EventLoop& loop_;
    const Descriptor& socket_;
    AcceptObserver& observer_;
    std::shared_ptr<Watch> watch_;
    Deadline retry_;
};

}  // namespace headgate
