#pragma once

#include <optional>
#include <string_view>

#include "message/head.hpp"
#include "settings/settings.hpp"

namespace headgate {

// Whether the request carries `token` as its bearer token. The time taken tells nothing of the token.
[[nodiscard]] bool carries_token(const RequestHead& head, std::string_view token);

// With no token, loopback is the only protection, and any web page can make a browser send requests there.
// Says what is wrong if the request may come from a page of another origin or host name.
[[nodiscard]] std::optional<std::string_view> find_foreign_page(const RequestHead& head, const AdminSettings& admin);

}  // namespace headgate
