#include "rules/limit_rule.hpp"

namespace headgate {

const QuotaChoice* QuotaTable::find_override(std::string_view key, const IpAddress* address) const {
    if (!by_key.empty()) {
        const std::string_view first_part = key.substr(0, key.find(' '));
        const auto found = by_key.find(absl::string_view{first_part.data(), first_part.size()});
        if (found != by_key.end()) return &found->second;
    }
    const auto network = address == nullptr || networks.empty() ? std::nullopt : networks.find(*address);
    return network ? &by_network[*network] : nullptr;
}

QuotaChoice QuotaTable::for_plan(const std::string& plan) const {
    const auto found = by_plan.find(plan);
    return found == by_plan.end() ? standard : found->second;
}

std::vector<const Attribute*> LimitRule::attributes() const {
    std::vector<const Attribute*> used;
    for (const Attribute& attribute : per) used.push_back(&attribute);
    for (const std::optional<Attribute>* single : {&of, &cost.reserve, &fair}) {
        if (*single) used.push_back(&**single);
    }
    const auto add_conditions = [&used](const Selector& selector) {
        for (const Clause& clause : selector) {
            for (const Condition& condition : clause) used.push_back(&condition.attribute);
        }
    };
    add_conditions(match);
    add_conditions(except);
    for (const CostCase& priced : cost.cases) add_conditions(priced.match);
    return used;
}

}  // namespace headgate
