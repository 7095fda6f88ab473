#include "net/poller.hpp"

#include <algorithm>
#include <span>

namespace headgate {

Poller::Poller(std::function<void()> on_first_wake)
    : epoll_{Descriptor::or_throw(::epoll_create1(EPOLL_CLOEXEC), "cannot create an epoll set")},
      on_first_wake_{std::move(on_first_wake)} {}

Poller::Seat Poller::join(int descriptor, Pollable& pollable) {
    if (vacant_.empty()) {
        vacant_.push_back(static_cast<Seat>(seats_.size()));
        seats_.emplace_back();
    }
    const Seat seat = vacant_.back();
    vacant_.pop_back();
    Occupant& occupant = seats_[seat];
    occupant.pollable = &pollable;

    epoll_event interest{};
    interest.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET;
    interest.data.u64 = std::uint64_t{occupant.generation} << 32 | seat;
    occupant.refused = ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &interest) != 0;
    if (occupant.refused) wake(seat);
    return seat;
}

void Poller::leave(Seat seat) {
    seats_[seat] = {.generation = seats_[seat].generation + 1};
    vacant_.push_back(seat);
}

void Poller::wake(Seat seat) {
    if (std::exchange(seats_[seat].woken, true)) return;
    woken_.push_back(seat);
    if (woken_.size() == 1) on_first_wake_();
}

Pollable* Poller::occupant_of(const epoll_event& event) const {
    const Occupant& occupant = seats_[static_cast<Seat>(event.data.u64)];
    return occupant.generation == event.data.u64 >> 32 ? occupant.pollable : nullptr;
}

std::size_t Poller::collect(Wait wait) {
    const int count = ::epoll_wait(epoll_.get(), batch_.data(), batch_.size(), wait == Wait::yes ? -1 : 0);
    batch_size_ = static_cast<std::size_t>(std::max(count, 0));
    for (const epoll_event& event : std::span{batch_.data(), batch_size_}) {
        if (Pollable* pollable = occupant_of(event)) pollable->on_events(event.events);
    }
    return batch_size_;
}

void Poller::dispatch() {
    for (const epoll_event& event : std::span{batch_.data(), std::exchange(batch_size_, 0)}) {
        if (Pollable* pollable = occupant_of(event)) pollable->on_turn();
    }
}

void Poller::run_woken() {
    running_.swap(woken_);
    for (const Seat seat : running_) {
        Occupant& occupant = seats_[seat];
        if (!std::exchange(occupant.woken, false)) continue;
        if (occupant.refused) occupant.pollable->on_events(EPOLLERR);
        occupant.pollable->on_turn();
    }
    running_.clear();
}

}  // namespace headgate
