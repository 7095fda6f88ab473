#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headgate {

// The values that one request has for one attribute. Reusing one allocates nothing.
class Fact {
public:
    void clear() {
        size_ = 0;
        conflicting = aliases = false;
        shown.clear();
    }
    // Space to build a value in; `commit` then adds it.
    std::string& draft() {
        if (size_ == values_.size()) values_.emplace_back();
        values_[size_].clear();
        return values_[size_];
    }
    // An empty value is absent, and one that repeats the first adds nothing.
    void commit() {
        const std::string& value = values_[size_];
        if (value.empty() || (size_ > 0 && value == values_.front())) return;
        conflicting |= ++size_ > 1 && !aliases;
    }
    void add(std::string_view value) {
        draft().append(value);
        commit();
    }

    [[nodiscard]] bool absent() const { return size_ == 0; }
    [[nodiscard]] const std::string& first() const { return values_.front(); }
    [[nodiscard]] std::span<const std::string> values() const { return {values_.data(), size_}; }
    [[nodiscard]] std::span<std::string> values() { return {values_.data(), size_}; }

    // It was sent more than once, with different values.
    bool conflicting = false;
    // The values are all true at once, as a country and its city are. Set before they are added.
    bool aliases = false;
    // The first value as logs and counters have it; empty until that is asked for.
    std::string shown;

private:
    std::vector<std::string> values_;
    std::size_t size_ = 0;
};

// Values longer than this are shown as fingerprints, so that a key's length is bounded.
inline constexpr std::size_t max_shown_value = 128;

// Appends `value`, or its fingerprint if it is secret, long, or could pass for a fingerprint.
void append_shown(std::string& out, std::string_view value, bool secret);

}  // namespace headgate
