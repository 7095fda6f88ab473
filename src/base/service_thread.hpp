#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace headgate {

// Starts a named thread that takes no signals, so that they reach the threads that handle them.
// `name` has at most 15 characters.
template <class Work>
[[nodiscard]] std::thread start_service_thread(const char* name, Work work) {
    return std::thread{[name, run = std::move(work)]() mutable {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        pthread_setname_np(pthread_self(), name);
        run();
    }};
}

}  // namespace headgate
