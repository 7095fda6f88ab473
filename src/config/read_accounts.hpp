#pragma once

#include <string>
#include <string_view>

#include "config/setting.hpp"
#include "settings/admin_settings.hpp"

namespace headgate {

// `database`, `keep_usage` and `quota_path`, from the top level.
[[nodiscard]] AccountSettings read_accounts(const Section& top);

// A limit's `notify`.
[[nodiscard]] NotifySettings read_notify(const Setting& setting);

// Throws BadInput if the rules name no database. `key` is the setting that needs one.
void require_database(const AccountSettings& accounts, std::string_view key);

// For a limit's sentence: `notifies billing.example.com at 80% and 100%`.
[[nodiscard]] std::string describe_notify(const NotifySettings& notify);

}  // namespace headgate
