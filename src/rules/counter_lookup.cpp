#include "rules/counter_lookup.hpp"

#include "base/bad_input.hpp"
#include "base/text.hpp"
#include "identity/url_text.hpp"
#include "rules/key_text.hpp"
#include "rules/rules.hpp"

namespace headgate {
namespace {

std::string_view lookup_parameter(const LookupParameters& parameters, std::string_view name) {
    for (const auto& [given, value] : parameters) {
        if (equals_ignoring_case(given, name)) return value;
    }
    return {};
}

// The parameters that a key's text stands for.
LookupParameters parameters_of_key(std::string_view key) {
    LookupParameters parameters;
    while (!key.empty()) {
        std::string_view part = take_until(key, ' ');
        auto& [name, value] = parameters.emplace_back(take_until(part, '='), "");
        append_decoded(value, part, Plus::literal);
    }
    return parameters;
}

std::string key_from(const Clients& clients, const LimitRule& rule, const LookupParameters& parameters) {
    std::string key{rule.per.empty() ? global_key : ""};
    for (const Attribute& attribute : rule.per) {
        const bool stands_in = rule.missing == Missing::ip && lookup_parameter(parameters, attribute.spelling).empty();
        const Attribute& given = stands_in ? clients.attributes[AttributeKind::ip] : attribute;
        const std::string_view value = lookup_parameter(parameters, given.spelling);
        if (value.empty()) throw BadInput{"this limit is kept per {0}; add the parameter `{0}`", attribute.spelling};
        append_key_part(key, given, shown_for(clients, given, value));
    }
    return key;
}

std::string_view plan_in_keys_file(const Clients& clients, std::string_view user) {
    if (!clients.keys || user.empty()) return {};
    auto account = clients.keys->find(Fingerprint::parse(user).value_or(Fingerprint::of(user)));
    if (!account) account = clients.keys->find_user(user);
    return account ? account->plan : std::string_view{};
}

}  // namespace

CounterLookup find_counter(const Rules& rules, LimitIndex limit, const LookupParameters& parameters) {
    const LimitRule& rule = rules.limits[limit];
    const std::string_view whole_key = lookup_parameter(parameters, "key");
    const LookupParameters named = whole_key.empty() ? parameters : parameters_of_key(whole_key);
    CounterRef counter{.limit = limit};
    try {
        counter.key = key_from(rules.clients, rule, named);
    } catch (const BadInput& problem) {
        return {.error = problem.what()};
    }

    const auto network = Cidr::parse(lookup_parameter(named, "ip"));
    QuotaChoice quota = rule.quotas.standard;
    if (const QuotaChoice* own = rule.quotas.find_override(counter.key, network ? &network->network : nullptr)) {
        quota = *own;
    } else if (!rule.quotas.by_plan.empty()) {
        std::string_view plan = lookup_parameter(parameters, "plan");
        if (plan.empty()) plan = lookup_parameter(named, "plan");
        if (plan.empty()) plan = plan_in_keys_file(rules.clients, lookup_parameter(named, "user"));
        quota = rule.quotas.for_plan(lowercase(plan));
    }
    if (!quota) return {.error = "this key is unlimited here and has no counter; name its `plan` if that is another"};
    counter.quota = (*rules.specs)[limit].quotas[*quota];
    return {.counter = std::move(counter)};
}

}  // namespace headgate
