#include "net/poller.hpp"

#include <algorithm>
#include <span>

namespace headgate {

Poller::Poller(std::function<void()> on_first_wake)
    : epoll_{Descriptor::or_throw(::epoll_create1(EPOLL_CLOEXEC), "cannot create an epoll set")},
      on_first_wake_{std::move(on_first_wake)} {}

Poller::Handle Poller::add(int descriptor, Pollable& pollable) {
    if (free_.empty()) {
        free_.push_back(static_cast<Handle>(entries_.size()));
        entries_.emplace_back();
    }
    const Handle handle = free_.back();
    free_.pop_back();
    Entry& entry = entries_[handle];
    entry.pollable = &pollable;

    epoll_event interest{};
    interest.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET;
    interest.data.u64 = std::uint64_t{entry.generation} << 32 | handle;
    entry.refused = ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &interest) != 0;
    if (entry.refused) wake(handle);
    return handle;
}

void Poller::remove(Handle handle) {
    entries_[handle] = {.generation = entries_[handle].generation + 1};
    free_.push_back(handle);
}

void Poller::wake(Handle handle) {
    if (std::exchange(entries_[handle].woken, true)) return;
    woken_.push_back(handle);
    if (woken_.size() == 1) on_first_wake_();
}

Pollable* Poller::target_of(const epoll_event& event) const {
    const Entry& entry = entries_[static_cast<Handle>(event.data.u64)];
    return entry.generation == event.data.u64 >> 32 ? entry.pollable : nullptr;
}

std::size_t Poller::collect() {
    const int count = ::epoll_wait(epoll_.get(), batch_.data(), batch_.size(), 0);
    batch_size_ = static_cast<std::size_t>(std::max(count, 0));
    for (const epoll_event& event : std::span{batch_.data(), batch_size_}) {
        if (Pollable* pollable = target_of(event)) pollable->on_events(event.events);
    }
    return batch_size_;
}

void Poller::dispatch() {
    for (const epoll_event& event : std::span{batch_.data(), std::exchange(batch_size_, 0)}) {
        if (Pollable* pollable = target_of(event)) pollable->on_turn();
    }
}

void Poller::run_woken() {
    running_.swap(woken_);
    for (const Handle handle : running_) {
        Entry& entry = entries_[handle];
        if (!std::exchange(entry.woken, false)) continue;
        if (entry.refused) entry.pollable->on_events(EPOLLERR);
        entry.pollable->on_turn();
    }
    running_.clear();
}

}  // namespace headgate
