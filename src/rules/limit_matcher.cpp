#include "rules/limit_matcher.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "rules/key_text.hpp"

namespace headgate {
namespace {

bool is_cors_preflight(const RequestHead& head) {
    return head.method == "OPTIONS" && head.fields.has(FieldId::origin) &&
           head.fields.find("access-control-request-method").has_value();
}

bool reads_body(const Selector& selector) {
    return std::any_of(selector.begin(), selector.end(),
                       [](const Clause& clause) { return clause.back().attribute.in_body(); });
}

}  // namespace

std::optional<Units> parse_units(std::string_view text) {
    double number = 0;
    if (!absl::SimpleAtod({text.data(), text.size()}, &number) || !(number >= 0)) return std::nullopt;
    return static_cast<Units>(std::ceil(std::min(number, static_cast<double>(max_amount))));
}

std::optional<std::size_t> LimitMatcher::begin(const EvaluationInput& input) {
    subject_.begin({&input.head, input.peer, input.now.wall, input.body, input.recorded});
    now_ = input.now.wall;
    is_preflight_ = is_cors_preflight(input.head);
    // A gateway that only decides has no servers, and `per: server` is then one counter.
    if (rules_.routes.empty()) subject_.set_server("default");
    for (std::size_t server = 0; server < rules_.routes.size(); ++server) {
        const Route& route = rules_.routes[server];
        if (!route.match.empty() && !subject_.meets(route.match, Spellings::any)) continue;
        subject_.set_server(route.server);
        return server;
    }
    return std::nullopt;
}

std::span<const LimitIndex> LimitMatcher::candidates() {
    if (!rules_.index.narrows()) return rules_.index.everywhere();
    const std::string_view normalised = subject_.get(rules_.clients.attributes[AttributeKind::path]).first();
    std::string_view sent = subject_.facts().head().path();
    if (sent != normalised) {
        sent_path_ = sent;
        for (char& c : sent_path_) c = to_lower(c);
        sent = sent_path_;
    }
    rules_.index.find(sent, normalised, candidates_);
    return candidates_;
}

MatchResult LimitMatcher::assess(LimitIndex limit, Charges& charges) {
    using Kind = MatchResult::Kind;
    const LimitRule& rule = rules_.limits[limit];
    subject_.set_parameter_paths(rule.parameter_paths);
    if (const Kind kind = select(rule); kind != Kind::charged) return {kind};

    // A browser sends no credentials with a preflight, so rejecting that would shut every web page out.
    const Missing missing = is_preflight_ && rule.missing == Missing::reject ? Missing::ip : rule.missing;
    key_.clear();
    if (rule.per.empty()) key_ = global_key;
    for (const Attribute& attribute : rule.per) {
        if (const MatchResult match = append_part(key_, attribute, missing); match.kind != Kind::charged) return match;
    }
    const QuotaChoice quota = choose_quota(rule);
    if (!quota) return {Kind::unlimited};
    if (rule.of) {
        member_.clear();
        if (const MatchResult match = append_part(member_, *rule.of, missing); match.kind != Kind::charged)
            return match;
    }

    Charge& charge = charges.add(limit, (*rules_.specs)[limit].quotas[*quota], price(rule.cost));
    charge.key.append(key_);
    if (rule.of) charge.member.append(member_);
    if (rule.fair) append_part_or_address(charge.lane, *rule.fair);
    if (!rule.weights.empty()) {
        auto weight = rule.weights.find(plan());
        if (weight == rule.weights.end()) weight = rule.weights.find("default");
        if (weight != rule.weights.end()) charge.weight = weight->second;
    }
    return {};
}

MatchResult::Kind LimitMatcher::select(const LimitRule& rule) {
    using Kind = MatchResult::Kind;
    if (now_ < rule.active_from || now_ >= rule.active_until) return Kind::inactive;
    if (is_preflight_ && !rule.counts_preflights) return Kind::preflight;
    // No body is read for a request that is exempt by its head.
    if (!rule.except.empty() && reads_body(rule.match) && !reads_body(rule.except) &&
        subject_.meets(rule.except, Spellings::all)) {
        return Kind::excepted;
    }
    if (!rule.match.empty() && !subject_.meets(rule.match, Spellings::any)) return Kind::unmatched;
    return !rule.except.empty() && subject_.meets(rule.except, Spellings::all) ? Kind::excepted : Kind::charged;
}

MatchResult LimitMatcher::append_part(std::string& key, const Attribute& attribute, Missing missing) {
    using Kind = MatchResult::Kind;
    const Fact& fact = subject_.get(attribute);
    if (fact.conflicting) return {Kind::ambiguous, &attribute};
    if (fact.absent() && missing != Missing::ip) {
        return {missing == Missing::skip ? Kind::skipped : Kind::lacking, &attribute};
    }
    append_part_or_address(key, attribute);
    return {};
}

void LimitMatcher::append_part_or_address(std::string& key, const Attribute& attribute) {
    if (const std::string_view shown = subject_.shown(attribute); !shown.empty()) {
        append_key_part(key, attribute, shown);
        return;
    }
    const Attribute& address = rules_.clients.attributes[AttributeKind::ip];
    append_key_part(key, address, subject_.shown(address));
}

QuotaChoice LimitMatcher::choose_quota(const LimitRule& rule) {
    if (const QuotaChoice* own = rule.quotas.find_override(key_, &subject_.facts().address())) return *own;
    return rule.quotas.by_plan.empty() ? rule.quotas.standard : rule.quotas.for_plan(plan());
}

Units LimitMatcher::price(const Cost& cost) {
    Units dearest = 0;
    if (cost.reserve) {
        for (const std::string& value : subject_.get(*cost.reserve).values()) {
            dearest = std::max(dearest, parse_units(value).value_or(0));
        }
    }
    // Where spellings disagree about which case is the first to hold, the dearest counts.
    for (const CostCase& priced : cost.cases) {
        if (!subject_.meets(priced.match, Spellings::any)) continue;
        dearest = std::max(dearest, priced.cost);
        if (subject_.meets(priced.match, Spellings::all)) return dearest;
    }
    return std::max(dearest, cost.otherwise);
}

}  // namespace headgate
