#include "logging/timestamp.hpp"

#include <fmt/compile.h>

#include <iterator>

namespace headgate {
namespace {

struct CivilTime {
    explicit CivilTime(WallTime time)
        : date{std::chrono::floor<std::chrono::days>(time)},
          clock{std::chrono::floor<std::chrono::microseconds>(time - std::chrono::sys_days{date})} {}

    std::chrono::year_month_day date;
    std::chrono::hh_mm_ss<std::chrono::microseconds> clock;
};

}  // namespace

void append_rfc3339(std::string& out, WallTime time) {
    const CivilTime civil{time};
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z"),
                   int{civil.date.year()}, unsigned{civil.date.month()}, unsigned{civil.date.day()},
                   civil.clock.hours().count(), civil.clock.minutes().count(), civil.clock.seconds().count(),
                   civil.clock.subseconds().count());
}

void append_common_log_time(std::string& out, WallTime time) {
    constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const CivilTime civil{time};
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:02}/{}/{:04}:{:02}:{:02}:{:02} +0000"),
                   unsigned{civil.date.day()}, months.substr(std::size_t{3} * (unsigned{civil.date.month()} - 1), 3),
                   int{civil.date.year()}, civil.clock.hours().count(), civil.clock.minutes().count(),
                   civil.clock.seconds().count());
}

}  // namespace headgate
