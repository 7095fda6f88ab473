#include "envoy/time_unit.hpp"

#include <array>

#include "base/text.hpp"

namespace headgate::envoy {
namespace {

struct UnitRow {
    std::string_view name;
    Window window;
};

using std::chrono::days;

// In the order of TimeUnit.
constexpr std::array<UnitRow, 8> unit_rows{{
    {"UNKNOWN", {}},
    {"SECOND", {std::chrono::seconds{1}}},
    {"MINUTE", {std::chrono::minutes{1}}},
    {"HOUR", {std::chrono::hours{1}}},
    {"DAY", {days{1}, CalendarUnit::day}},
    {"MONTH", {days{30}, CalendarUnit::month}},
    {"YEAR", {days{12 * 30}, CalendarUnit::month}},
    {"WEEK", {days{7}, CalendarUnit::week}},
}};

template <class Predicate>
TimeUnit find_unit(Predicate is_wanted) {
    for (std::size_t i = 0; i < unit_rows.size(); ++i) {
        if (is_wanted(unit_rows[i])) return static_cast<TimeUnit>(i);
    }
    return TimeUnit::unknown;
}

}  // namespace

std::string_view name_of(TimeUnit unit) {
    return unit_rows[static_cast<std::size_t>(unit)].name;
}

TimeUnit time_unit_named(std::string_view name) {
    return find_unit([name](const UnitRow& row) { return equals_ignoring_case(row.name, name); });
}

TimeUnit time_unit_numbered(std::uint64_t number) {
    return number < unit_rows.size() ? static_cast<TimeUnit>(number) : TimeUnit::unknown;
}

Window window_of(TimeUnit unit) {
    return unit_rows[static_cast<std::size_t>(unit)].window;
}

TimeUnit unit_of(const Window& window) {
    if (window.length == days{365}) return TimeUnit::year;
    return find_unit([&window](const UnitRow& row) { return row.window.length == window.length; });
}

}  // namespace headgate::envoy
