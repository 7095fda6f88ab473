#include "config/warnings.hpp"

#include <algorithm>

#include "config/near_miss.hpp"

namespace headgate {
namespace {

void warn_of_unverified_users(const LimitList& limits, const Clients& clients) {
    const auto is_claim = [](const Attribute& source) { return source.kind == AttributeKind::claim; };
    if (clients.checks_keys() || std::all_of(clients.user_sources.begin(), clients.user_sources.end(), is_claim))
        return;
    const Setting* first_per_user = nullptr;
    for (std::size_t i = 0; i < limits.rules.size(); ++i) {
        const bool per_user = limits.rules[i].is_per(AttributeKind::user);
        if (!per_user && limits.rules[i].is_per(AttributeKind::ip) && !limits.specs[i].dry_run) return;
        if (per_user && first_per_user == nullptr) first_per_user = &limits.places[i];
    }
    if (first_per_user == nullptr) return;
    first_per_user->warn(
        "the `user` is unverified, so a client gets a fresh quota by making up a key; add a limit with `per: ip` "
        "beside "
        "this one, or verify users with `clients.keys` or `clients.jwt`");
}

void warn_of_forgetting(const LimitSpec& spec, const Setting& place, const StoreSettings& store) {
    const auto is_long = [](const Quota& quota) { return quota.window.length > std::chrono::hours{1}; };
    const bool is_kept = store.file || (store.redis && spec.sync != Sync::local);
    if (is_kept || spec.bandwidth || std::none_of(spec.quotas.begin(), spec.quotas.end(), is_long)) return;
    place.warn(fmt::format("`{}` has a window over an hour, and a restart would forget what was spent; {}", spec.name,
                           store.redis ? "use `sync: exact`" : "add `store: {file: headgate.state}`"));
}

void warn_of_deciding(const LimitSpec& spec, const LimitRule& rule, const Setting& place) {
    std::vector<std::string> keys;
    if (spec.algorithm == Algorithm::concurrent) keys.emplace_back("`concurrent`");
    if (spec.bandwidth) keys.emplace_back("`bandwidth`");
    if (spec.counts_by_status) keys.emplace_back("`count`");
    if (spec.settles) keys.emplace_back("`settle`");
    if (!keys.empty()) {
        place.warn(
            fmt::format("a listener with `mode: decide` never sees a request end, so {} of `{}` does not apply "
                        "there; send that traffic through a listener that forwards it",
                        join_words(keys, "or"), spec.name));
    }
    const std::vector<const Attribute*> used = rule.attributes();
    if (std::any_of(used.begin(), used.end(), [](const Attribute* attribute) { return attribute->in_body(); })) {
        place.warn(
            fmt::format("proxies do not send the body to a listener with `mode: decide`, and `{}` reads it; send "
                        "that traffic through a listener that forwards it",
                        spec.name));
    }
}

void warn_of_missing_listener(const LimitSpec& spec, const LimitRule& rule, const Setting& place,
                              const Settings& settings) {
    if (rule.is_for_descriptors && !settings.has_listener(ListenMode::envoy)) {
        place.warn(fmt::format("`{}` is for Envoy's descriptors, and never applies; add a listener with `mode: envoy`",
                               spec.name));
    }
    if (!rule.is_for_descriptors && !settings.has_listener(ListenMode::proxy) &&
        !settings.has_listener(ListenMode::decide)) {
        place.warn(fmt::format(
            "`{}` is for HTTP requests, and never applies; name a descriptor, or add `match: {{domain: NAME}}`",
            spec.name));
    }
}

void warn_of_unpayable_costs(const LimitSpec& spec, const Cost& cost, const Setting& place) {
    Units dearest = cost.otherwise;
    for (const CostCase& priced : cost.cases) dearest = std::max(dearest, priced.cost);
    Units largest = 0;
    for (const Quota& quota : spec.quotas) largest = std::max(largest, quota.capacity);
    if (largest == 0 || dearest <= largest) return;
    place.warn(
        fmt::format("a request that costs {} never passes `{}`, which holds {}; lower the cost or raise the limit",
                    dearest, spec.name, largest));
}

}  // namespace

void warn_of_weak_limits(const LimitList& limits, const Clients& clients, const Settings& settings) {
    warn_of_unverified_users(limits, clients);
    const bool decides = settings.has_listener(ListenMode::decide);
    for (std::size_t i = 0; i < limits.specs.size(); ++i) {
        warn_of_forgetting(limits.specs[i], limits.places[i], settings.store);
        warn_of_unpayable_costs(limits.specs[i], limits.rules[i].cost, limits.places[i]);
        warn_of_missing_listener(limits.specs[i], limits.rules[i], limits.places[i], settings);
        if (decides) warn_of_deciding(limits.specs[i], limits.rules[i], limits.places[i]);
    }
}

}  // namespace headgate
