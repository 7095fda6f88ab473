#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "net/descriptor.hpp"

namespace headgate {

class Pollable {
public:
    // Takes in epoll's mask. Called for a whole batch before any of it is acted on, so it must affect nobody else.
    virtual void on_events(std::uint32_t /*events*/) {}
    // After events or Poller::wake. The callee may destroy itself.
    virtual void on_turn() = 0;

protected:
    ~Pollable() = default;
};

// The edge-triggered epoll set that holds a loop's data sockets. Asio waits on it as on one descriptor.
// A socket in it needs no pending operation, so an idle connection costs a few bytes and closing one cancels nothing.
//
// A batch goes in three passes: all reads, all decisions, then all writes (by `wake`). A trip through the kernel's
// TCP stack leaves our code cold in the caches, so requests cost less when no system call comes between them.
class Poller {
public:
    using Handle = std::uint32_t;

    // `on_first_wake` asks the loop to call `run_woken` soon.
    explicit Poller(std::function<void()> on_first_wake);

    [[nodiscard]] int descriptor() const { return epoll_.get(); }

    // Reports the descriptor's events until it is closed and its handle removed. Where the kernel has no room for it,
    // the one event is a wake with EPOLLERR.
    [[nodiscard]] Handle add(int descriptor, Pollable& pollable);
    void remove(Handle handle);
    // Calls the pollable once more, after those that are waiting now.
    void wake(Handle handle);

    // Takes the events that the kernel has ready, and reports them. Returns how many there were.
    std::size_t collect();
    // Gives each of that batch its turn.
    void dispatch();
    void run_woken();
    [[nodiscard]] bool has_woken() const { return !woken_.empty(); }

    void note_read() { has_read_ = true; }
    // Whether a socket was read since this was last asked.
    [[nodiscard]] bool take_read_note() { return std::exchange(has_read_, false); }

private:
    struct Entry {
        Pollable* pollable = nullptr;
        // Tells this entry's events from those left over for an earlier one with the same handle.
        std::uint32_t generation = 0;
        bool woken = false;
        bool refused = false;
    };

    [[nodiscard]] Pollable* target_of(const epoll_event& event) const;

    Descriptor epoll_;
    std::function<void()> on_first_wake_;
    std::vector<Entry> entries_;
    std::vector<Handle> free_;
    std::vector<Handle> woken_;
    std::vector<Handle> running_;
    bool has_read_ = false;
    std::size_t batch_size_ = 0;
    std::array<epoll_event, 64> batch_;
};

}  // namespace headgate
