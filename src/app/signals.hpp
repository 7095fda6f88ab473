#pragma once

#include <functional>
#include <memory>

#include "net/event_loop.hpp"

namespace headgate {

// Holds SIGHUP, SIGINT, SIGTERM, SIGUSR1 and SIGUSR2 back for a SignalListener, and ignores the signals that failed
// writes raise. Threads inherit it, so it is called before there are any.
void hold_signals();

// Gives the held signals to a loop, those that came before it included. It lives on that loop's thread.
class SignalListener {
public:
    SignalListener(EventLoop& loop, std::function<void(int)> on_signal);
    ~SignalListener();

private:
    struct SignalSet;

    void await_signal();

    EventLoop& loop_;
    std::function<void(int)> on_signal_;
    std::unique_ptr<SignalSet> signals_;
};

}  // namespace headgate
