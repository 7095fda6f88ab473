#include "app/signals.hpp"

#include <sys/signalfd.h>

#include <csignal>
#include <system_error>

namespace headgate {
namespace {

sigset_t held_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, number);
    return signals;
}

Descriptor open_signal_descriptor() {
    const sigset_t signals = held_signals();
    Descriptor descriptor{::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)};
    if (!descriptor) throw std::system_error{errno, std::generic_category(), "cannot listen for signals"};
    return descriptor;
}

}  // namespace

void hold_signals() {
    const sigset_t signals = held_signals();
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
}

SignalListener::SignalListener(EventLoop& loop, std::function<void(int)> on_signal)
    : poller_{loop.poller()},
      on_signal_{std::move(on_signal)},
      signals_{open_signal_descriptor()},
      seat_{poller_.join(signals_.get(), *this)} {}

void SignalListener::on_turn() {
    signalfd_siginfo received{};
    while (::read(signals_.get(), &received, sizeof received) > 0) on_signal_(static_cast<int>(received.ssi_signo));
}

}  // namespace headgate
