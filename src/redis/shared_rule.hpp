#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/local_limits.hpp"

namespace headgate {

// Whether Redis counts for a limit.
[[nodiscard]] inline bool is_shared(const LimitSpec& spec) {
    return spec.sync != Sync::local && !spec.adaptive;
}

// A limit for one of its windows, as the script and the names of keys know it. Each thread has its own.
class SharedRule : public std::enable_shared_from_this<SharedRule> {
public:
    SharedRule(std::shared_ptr<const LocalLimits> limits, LimitIndex index, const Window& window);

    [[nodiscard]] const LocalLimits& limits() const { return *limits_; }
    // Where this node keeps its own share, for when Redis is away.
    [[nodiscard]] const LocalLimit& limit() const { return limit_; }
    [[nodiscard]] const WindowCounter& counter() const { return counter_; }
    [[nodiscard]] const LimitSpec& spec() const { return limit_.spec(); }
    [[nodiscard]] bool holds_slots() const { return spec().algorithm == Algorithm::concurrent; }

    // What follows the hash tag in a counter's name.
    [[nodiscard]] const std::string& key_suffix() const { return key_suffix_; }
    // As batch.lua reads it. A calendar's windows are given around `redis_time`.
    [[nodiscard]] std::string encode(Micros redis_time) const;

private:
    std::shared_ptr<const LocalLimits> limits_;
    const LocalLimit& limit_;
    const WindowCounter& counter_;
    std::string key_suffix_;
    // Up to the calendar.
    std::string encoded_;
};

// One thread's rules for one set of limits. Each is made when its window is first charged.
class SharedRules {
public:
    explicit SharedRules(std::shared_ptr<const LocalLimits> limits)
        : limits_{std::move(limits)}, rules_(limits_->limits.size()) {}

    [[nodiscard]] const LocalLimits& limits() const { return *limits_; }
    [[nodiscard]] const SharedRule& rule_for(LimitIndex limit, const WindowCounter& counter);

private:
    std::shared_ptr<const LocalLimits> limits_;
    // By limit, then by WindowCounter::index.
    std::vector<std::vector<std::shared_ptr<const SharedRule>>> rules_;
};

// Lua's numbers, as its `struct` library reads and writes them.
void append_lua_number(std::string& out, std::int64_t number);
[[nodiscard]] std::int64_t read_lua_number(const char* bytes);

}  // namespace headgate
