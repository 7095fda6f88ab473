#pragma once

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "accounts/overrides.hpp"
#include "store/store.hpp"

// The values that several routes read and write. What reads throws BadInput.
namespace headgate {

using AdminJson = nlohmann::ordered_json;

// A request's body: an object with none but these members.
[[nodiscard]] AdminJson read_json_object(std::string_view body, std::initializer_list<std::string_view> members,
                                         std::string_view example);
// One line of up to 1024 bytes; empty for null.
[[nodiscard]] std::string read_json_text(const AdminJson& value, std::string_view name);
// RFC 3339, a date, or Unix seconds. It is rounded up to a second.
[[nodiscard]] WallTime read_time(std::string_view text, std::string_view name);
// The same, after `now`; null is never.
[[nodiscard]] WallTime read_future_time(const AdminJson& value, std::string_view name, WallTime now);

[[nodiscard]] std::string rfc3339(WallTime time);
// Null for never.
[[nodiscard]] AdminJson json_time(WallTime time);
[[nodiscard]] std::int64_t whole_seconds(Duration duration);
// Money is in dollars.
[[nodiscard]] AdminJson json_amount(Units amount, Unit unit);
[[nodiscard]] AdminJson describe_ban(const Ban& ban, WallTime now);
[[nodiscard]] AdminJson describe_override(const Overrides::Listed& entry);

}  // namespace headgate
