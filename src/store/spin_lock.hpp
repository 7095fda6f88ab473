#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace headgate {

// A lock for work of tens of nanoseconds, at half the cost of a mutex. A waiter soon yields its core.
class SpinLock {
public:
    void lock() {
        if (!try_lock()) wait_and_lock();
    }
    [[nodiscard]] bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
    void unlock() { held_.store(false, std::memory_order_release); }

    // For upkeep, which locks again and again and would otherwise keep requests out until it is done.
    [[nodiscard]] std::unique_lock<SpinLock> lock_after_others() {
        for (unsigned spins = 0; spins < 2 * spins_before_yielding && waiters_ > 0; ++spins) relax(spins);
        return std::unique_lock{*this};
    }

private:
    static constexpr unsigned spins_before_yielding = 200;

    static void relax(unsigned spins) {
        if (spins >= spins_before_yielding) std::this_thread::yield();
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }

    [[gnu::noinline]] void wait_and_lock() {
        ++waiters_;
        for (unsigned spins = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++spins) relax(spins);
        --waiters_;
    }

    std::atomic<bool> held_ = false;
    std::atomic<unsigned> waiters_ = 0;
};

}  // namespace headgate
