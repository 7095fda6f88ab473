#include "replay/log_time.hpp"

#include <absl/time/time.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace headgate {
namespace {

constexpr int first_year = 1970;
constexpr int last_year = 2199;

// Reads from left to right; after anything unexpected, `finish` gives nothing.
class TimeText {
public:
    explicit TimeText(std::string_view text) : rest_{text} {}

    int number(std::size_t digits, int most) {
        int value = 0;
        for (std::size_t i = 0; i < digits; ++i) value = value * 10 + digit();
        is_sound_ &= value <= most;
        return value;
    }
    bool take(std::string_view any_of) {
        const bool found = !rest_.empty() && std::count(any_of.begin(), any_of.end(), rest_.front()) > 0;
        if (found) rest_.remove_prefix(1);
        return found;
    }
    void expect(std::string_view any_of) { is_sound_ &= take(any_of); }

    int month_name() {
        constexpr std::string_view names = "janfebmaraprmayjunjulaugsepoctnovdec";
        for (std::size_t at = 0; at < names.size(); at += 3) {
            if (!starts_with_ignoring_case(rest_, names.substr(at, 3))) continue;
            rest_.remove_prefix(3);
            return static_cast<int>(at / 3) + 1;
        }
        return 0;
    }

    // Reads the time of day and the zone, which end the text.
    std::optional<WallTime> finish(int year, int month, int day) {
        using namespace std::chrono;
        Duration time = hours{number(2, 23)};
        expect(":");
        time += minutes{number(2, 59)};
        expect(":");
        time += seconds{number(2, 60)};
        if (take(".,")) time += fraction();
        take(" ");
        time -= zone_offset();
        const year_month_day date = std::chrono::year{year} / month / day;
        if (!is_sound_ || !rest_.empty() || !date.ok() || year < first_year) return std::nullopt;
        const WallTime result = sys_days{date} + time;
        return result < WallTime{} ? std::nullopt : std::optional{result};
    }

private:
    [[nodiscard]] bool at_digit() const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; }
    int digit() {
        is_sound_ &= at_digit();
        if (!at_digit()) return 0;
        const int value = rest_.front() - '0';
        rest_.remove_prefix(1);
        return value;
    }
    Duration fraction() {
        Duration sum{};
        for (Duration unit = std::chrono::milliseconds{100}; at_digit(); unit /= 10) sum += unit * digit();
        return sum;
    }
    Duration zone_offset() {
        if (take("Zz")) return {};
        const int sign = rest_.starts_with('-') ? -1 : 1;
        expect("+-");
        const int hours = number(2, 23);
        take(":");
        return std::chrono::minutes{sign * (hours * 60 + (rest_.empty() ? 0 : number(2, 59)))};
    }

    std::string_view rest_;
    bool is_sound_ = true;
};

}  // namespace

std::optional<WallTime> parse_rfc3339_time(std::string_view text) {
    TimeText time{text};
    const int year = time.number(4, last_year);
    time.expect("-");
    const int month = time.number(2, 12);
    time.expect("-");
    const int day = time.number(2, 31);
    time.expect("Tt ");
    return time.finish(year, month, day);
}

std::optional<WallTime> parse_common_log_time(std::string_view text) {
    TimeText time{text};
    const int day = time.number(2, 31);
    time.expect("/");
    const int month = time.month_name();
    time.expect("/");
    const int year = time.number(4, last_year);
    time.expect(":");
    return time.finish(year, month, day);
}

std::optional<WallTime> parse_log_time(std::string_view text) {
    return text.size() > 2 && text[2] == '/' ? parse_common_log_time(text) : parse_rfc3339_time(text);
}

std::optional<WallTime> from_unix_seconds(double seconds) {
    constexpr double end_of_last_year = 7'258'118'400;
    if (!(seconds >= 0 && seconds < end_of_last_year)) return std::nullopt;
    return WallTime{std::chrono::microseconds{std::llround(seconds * 1e6)}};
}

std::string format_utc(WallTime time, std::string_view pattern) {
    return absl::FormatTime(std::string{pattern}, absl::FromUnixNanos(time.time_since_epoch().count()),
                            absl::UTCTimeZone());
}

}  // namespace headgate
