#include "net/alarm.hpp"

#include <sys/timerfd.h>

#include <algorithm>

namespace headgate {

Alarm::Alarm(Poller& poller, std::function<void()> on_ring)
    : poller_{poller},
      on_ring_{std::move(on_ring)},
      timer_{
          Descriptor::or_throw(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), "cannot create a timer")},
      seat_{poller.join(timer_.get(), *this)} {}

void Alarm::set(Duration from_now) {
    // Zero would turn it off.
    const Duration wait = std::max(from_now, Duration{1});
    const auto seconds = std::chrono::floor<std::chrono::seconds>(wait);
    const itimerspec setting{.it_value = {.tv_sec = seconds.count(), .tv_nsec = (wait - seconds).count()}};
    ::timerfd_settime(timer_.get(), 0, &setting, nullptr);
}

}  // namespace headgate
