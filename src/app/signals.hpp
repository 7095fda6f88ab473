#pragma once

#include <functional>

#include "net/event_loop.hpp"

namespace headgate {

// Holds SIGHUP, SIGINT and SIGTERM back for a SignalListener, and ignores the signals that failed writes raise.
// Threads inherit it, so it is called before there are any.
void hold_signals();

// Gives the held signals to a loop, those that came before it included.
class SignalListener final : Pollable {
public:
    SignalListener(EventLoop& loop, std::function<void(int)> on_signal);
    SignalListener(const SignalListener&) = delete;
    SignalListener& operator=(const SignalListener&) = delete;
    ~SignalListener() { poller_.leave(seat_); }

private:
    void on_turn() override;

    Poller& poller_;
    std::function<void(int)> on_signal_;
    Descriptor signals_;
    Poller::Seat seat_;
};

}  // namespace headgate
