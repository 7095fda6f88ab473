#include "net/barrier.hpp"

namespace headgate {

void SocketBarrier::wait(Waiter& waiter) {
    next_round_.push_back(waiter);
    if (loops_left_ == 0) begin_round();
}

void SocketBarrier::begin_round() {
    this_round_.swap(next_round_);
    loops_left_ = all_.size();
    for (EventLoop* loop : all_) {
        loop->post([this, loop, &own = own_] {
            // Twice, since a client that has closed is known only by the reset that answers a write.
            loop->poll_sockets();
            loop->poll_sockets();
            own.post([this] { loops_left_ == 1 ? end_round() : void(--loops_left_); });
        });
    }
}

void SocketBarrier::end_round() {
    while (!this_round_.empty()) {
        Waiter& waiter = this_round_.front();
        this_round_.pop_front();
        waiter.on_barrier_passed();
    }
    loops_left_ = 0;
    if (!next_round_.empty()) begin_round();
}

}  // namespace headgate
