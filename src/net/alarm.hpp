#pragma once

#include <functional>

#include "base/time.hpp"
#include "net/poller.hpp"

namespace headgate {

// Wakes a poller after some real time. Unlike a timeout on each wait, it is finer than a millisecond, and
// costs nothing while it stays set.
class Alarm final : Pollable {
public:
    Alarm(Poller& poller, std::function<void()> on_ring);
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    ~Alarm() { poller_.leave(seat_); }

    // In place of any earlier setting.
    void set(Duration from_now);

private:
    void on_turn() override { on_ring_(); }

    Poller& poller_;
    std::function<void()> on_ring_;
    Descriptor timer_;
    Poller::Seat seat_;
};

}  // namespace headgate
