#include "limit/calendar.hpp"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <stdexcept>

namespace headgate {
namespace {

constexpr Micros micros_per_second = 1'000'000;
constexpr Micros micros_per_hour = 3600 * micros_per_second;
constexpr Micros micros_per_day = 24 * micros_per_hour;
constexpr absl::CivilSecond civil_epoch{1970, 1, 1, 0, 0, 0};

}  // namespace

struct Calendar::Civil {
    absl::TimeZone zone;
    // Zero unless the window is a number of months.
    std::int64_t months = 0;
};

Calendar::Calendar(Window window, const std::string& zone_name) : length_{to_micros(window.length)} {
    absl::TimeZone zone = absl::UTCTimeZone();
    if (!zone_name.empty() && !absl::LoadTimeZone(zone_name, &zone)) {
        throw std::invalid_argument{"the time zone " + zone_name + " is unknown; install tzdata or correct the name"};
    }
    // The epoch was a Thursday.
    if (window.calendar == CalendarUnit::week) origin_ = -3 * micros_per_day;

    if (window.calendar == CalendarUnit::month) {
        civil_ = std::make_shared<Civil>(Civil{zone, std::max<Micros>(1, length_ / (30 * micros_per_day))});
    } else if (zone != absl::UTCTimeZone() && length_ > micros_per_hour) {
        civil_ = std::make_shared<Civil>(Civil{zone, 0});
    } else {
        // Short windows ignore summer time, so that a repeated hour has its own quota. Any fixed date would do.
        origin_ -= zone.At(absl::FromUnixSeconds(1'704'067'200)).offset * micros_per_second % length_;
    }
}

std::int64_t Calendar::civil_window_at(Micros time) const {
    const absl::TimeZone::CivilInfo local = civil_->zone.At(absl::FromUnixMicros(time));
    std::int64_t window = civil_->months > 0
                              ? divide_down(absl::CivilMonth{local.cs} - absl::CivilMonth{civil_epoch}, civil_->months)
                              : divide_down(time + local.offset * micros_per_second - origin_, length_);
    // When the clock is put back across a window's start, that window goes on.
    while (civil_start_of(window + 1) <= time) ++window;
    return window;
}

Micros Calendar::civil_start_of(std::int64_t window) const {
    if (civil_->months > 0) {
        const absl::CivilMonth month = absl::CivilMonth{civil_epoch} + window * civil_->months;
        return absl::ToUnixMicros(absl::FromCivil(month, civil_->zone));
    }
    const Micros local = origin_ + window * length_;
    const std::int64_t seconds = divide_down(local, micros_per_second);
    return absl::ToUnixMicros(absl::FromCivil(civil_epoch + seconds, civil_->zone)) + local -
           seconds * micros_per_second;
}

}  // namespace headgate
