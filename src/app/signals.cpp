#include "app/signals.hpp"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>

namespace headgate {
namespace {

constexpr std::array held_signals{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

void mask_held_signals(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : held_signals) sigaddset(&signals, number);
    ::pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

struct SignalListener::SignalSet : boost::asio::basic_signal_set<boost::asio::io_context::executor_type> {
    using basic_signal_set::basic_signal_set;
};

void hold_signals() {
    mask_held_signals(SIG_BLOCK);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
}

SignalListener::SignalListener(EventLoop& loop, std::function<void(int)> on_signal)
    : loop_{loop}, on_signal_{std::move(on_signal)}, signals_{std::make_unique<SignalSet>(loop.io().get_executor())} {
    for (const int number : held_signals) signals_->add(number);
    mask_held_signals(SIG_UNBLOCK);
    await_signal();
}

SignalListener::~SignalListener() {
    mask_held_signals(SIG_BLOCK);
}

void SignalListener::await_signal() {
    signals_->async_wait([this](boost::system::error_code error, int number) {
        if (error) return;
        loop_.tick();
        on_signal_(number);
        await_signal();
    });
}

}  // namespace headgate
