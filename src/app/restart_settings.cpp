#include "app/restart_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace headgate {
namespace {

// Returns whether the addresses were the same.
bool keep_addresses(const std::vector<ListenSettings>& running, std::vector<ListenSettings>& wanted) {
    std::vector<ListenSettings> kept;
    bool all_found = true;
    for (const ListenSettings& listener : running) {
        const auto same = std::find_if(wanted.begin(), wanted.end(), [&listener](const ListenSettings& one) {
            return one.address == listener.address;
        });
        all_found = all_found && same != wanted.end();
        kept.push_back(same != wanted.end() ? *same : listener);
        if (same != wanted.end()) wanted.erase(same);
    }
    return std::exchange(wanted, std::move(kept)).empty() && all_found;
}

}  // namespace

std::vector<std::string> keep_restart_settings(const Settings& running, Settings& wanted) {
    std::vector<std::string> warnings;
    const auto warn = [&warnings](std::string_view what) {
        warnings.push_back(fmt::format("a change to {} needs a restart; until then it stays as it was", what));
    };
    if (!keep_addresses(running.listeners, wanted.listeners)) warn("the addresses in `listen`");
    if (std::exchange(wanted.workers, running.workers) != running.workers) warn("`workers`");
    if (std::exchange(wanted.store, running.store) != running.store) warn("`store`");
    if (wanted.admin.has_value() != running.admin.has_value() ||
        (running.admin && wanted.admin->address != running.admin->address)) {
        wanted.admin = running.admin;
        warn("the address of `admin`");
    }
    return warnings;
}

}  // namespace headgate
