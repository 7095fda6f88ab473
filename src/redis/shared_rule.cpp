#include "redis/shared_rule.hpp"

#include <bit>
#include <boost/endian/conversion.hpp>

namespace headgate {
namespace {

// The starts of the window before, the current one, and the two after.
constexpr std::int64_t calendar_starts_sent = 4;

Micros step_of(const Meter& meter, const Window& window) {
    if (const auto* sliding = std::get_if<Sliding>(&meter)) return sliding->step();
    const auto* aligned = std::get_if<Aligned>(&meter);
    if (aligned == nullptr) return 0;
    if (aligned->calendar().is_regular()) return to_micros(window.length);
    // The longest that a window can be, so that a wait for one which the script is not told of is long enough.
    const Duration longest = window.calendar == CalendarUnit::month ? window.length / 30 * 31 : window.length;
    return to_micros(longest + std::chrono::hours{1});
}

}  // namespace

void append_lua_number(std::string& out, std::int64_t number) {
    const auto bits = boost::endian::native_to_little(std::bit_cast<std::uint64_t>(static_cast<double>(number)));
    out.append(reinterpret_cast<const char*>(&bits), sizeof bits);
}

std::int64_t read_lua_number(const char* bytes) {
    const auto number =
        std::bit_cast<double>(boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(bytes)));
    return number > -0x1p53 && number < 0x1p53 ? static_cast<std::int64_t>(number) : 0;
}

SharedRule::SharedRule(std::shared_ptr<const LocalLimits> limits, LimitIndex index, const Window& window)
    : limits_{std::move(limits)},
      limit_{limits_->limits[index]},
      counter_{limit_.counter(window)},
      key_suffix_{":" + spec().name + ":" + spec().keyed_by} {
    const std::string& format = counter_.table->format();
    encoded_.append(format, 0, format.find('/')).push_back('\0');
    encoded_.append(format).push_back('\0');
    encoded_.push_back(spec().dry_run ? 1 : 0);
    encoded_.push_back(tracks_unsettled(spec()) ? 1 : 0);
    append_lua_number(encoded_, to_micros(counter_.window.length));
    append_lua_number(encoded_, step_of(counter_.meter, counter_.window));
    append_lua_number(encoded_, to_micros(spec().longest_delay));
    append_lua_number(encoded_, to_micros(spec().ban));
}

const SharedRule& SharedRules::rule_for(LimitIndex limit, const WindowCounter& counter) {
    auto& by_window = rules_[limit];
    if (by_window.size() <= counter.index) by_window.resize(counter.index + 1);
    auto& rule = by_window[counter.index];
    if (rule == nullptr) rule = std::make_shared<SharedRule>(limits_, limit, counter.window);
    return *rule;
}

std::string SharedRule::encode(Micros redis_time) const {
    std::string encoded = encoded_;
    const auto* aligned = std::get_if<Aligned>(&counter_.meter);
    const std::int64_t first = aligned != nullptr ? aligned->calendar().window_at(redis_time) - 1 : 0;
    append_lua_number(encoded, first);
    for (std::int64_t i = 0; aligned != nullptr && i < calendar_starts_sent; ++i) {
        append_lua_number(encoded, aligned->calendar().start_of(first + i));
    }
    return encoded;
}

}  // namespace headgate
