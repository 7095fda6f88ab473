#pragma once

#include <boost/intrusive/list.hpp>
#include <vector>

#include "net/event_loop.hpp"

namespace headgate {

// Lets one loop wait until every loop has handled the socket events that had come before. Waiters share a round.
class SocketBarrier {
public:
    class Waiter : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    public:
        // Unless it was unlinked first.
        virtual void on_barrier_passed() = 0;

    protected:
        ~Waiter() = default;
    };

    // `all` includes `own`. They all outlive it.
    SocketBarrier(EventLoop& own, std::vector<EventLoop*> all) : own_{own}, all_{std::move(all)} {}

    void wait(Waiter& waiter);

private:
    using Waiters = boost::intrusive::list<Waiter, boost::intrusive::constant_time_size<false>>;

    void begin_round();
    void end_round();

    EventLoop& own_;
    std::vector<EventLoop*> all_;
    Waiters this_round_;
    Waiters next_round_;
    std::size_t loops_left_ = 0;
};

}  // namespace headgate
