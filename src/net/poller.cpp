#include "net/poller.hpp"

#include <sys/epoll.h>

#include <array>
#include <system_error>

namespace headgate {

Poller::Poller(std::function<void()> on_first_wake)
    : epoll_{::epoll_create1(EPOLL_CLOEXEC)}, on_first_wake_{std::move(on_first_wake)} {
    if (!epoll_) throw std::system_error{errno, std::generic_category(), "cannot create an epoll set"};
}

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

int Poller::poll() {
    std::array<epoll_event, 64> events;
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    const auto occupant_of = [this](const epoll_event& event) {
        const Occupant& occupant = seats_[static_cast<Seat>(event.data.u64)];
        return occupant.generation == event.data.u64 >> 32 ? occupant.pollable : nullptr;
    };
    for (int i = 0; i < count; ++i) {
        if (Pollable* pollable = occupant_of(events[i])) pollable->on_events(events[i].events);
    }
    for (int i = 0; i < count; ++i) {
        if (Pollable* pollable = occupant_of(events[i])) pollable->on_turn();
    }
    return count;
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
