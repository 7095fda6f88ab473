#include "rules/limit_matcher.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "rules/key_text.hpp"
#include "rules/preflight.hpp"

namespace headgate {
namespace {

// Of one request to one limit, where several attributes of `per` are repeated cookies.
constexpr std::size_t max_keys_of_request = 16;
constexpr Quota no_quota{};

bool reads_body(const Selector& selector) {
    return std::any_of(selector.begin(), selector.end(),
                       [](const Clause& clause) { return clause.back().attribute.may_need_body(); });
}

}  // namespace

std::optional<Units> parse_units(std::string_view text) {
    double number = 0;
    if (!absl::SimpleAtod({text.data(), text.size()}, &number) || !(number >= 0)) return std::nullopt;
    return static_cast<Units>(std::ceil(std::min(number, static_cast<double>(max_amount))));
}

void LimitMatcher::use(AccountLookup* accounts) {
    accounts_ = accounts;
    context_.facts().use(accounts);
}

std::optional<std::size_t> LimitMatcher::begin(const EvaluationInput& input) {
    context_.begin({&input.head, input.peer, input.now.wall, input.body, input.recorded});
    index_ = &rules_.limit_index;
    now_ = input.now.wall;
    is_preflight_ = is_cors_preflight(input.head);
    const std::optional<std::size_t> server = route();
    if (server) context_.set_server(rules_.routes[*server].server);
    // A gateway that only decides has no servers, and `per: server` is then one counter.
    if (rules_.routes.empty()) context_.set_server("default");
    return server;
}

void LimitMatcher::begin(const RateDescriptor& descriptor, WallTime now) {
    context_.begin({.head = &no_head_, .time = now, .body = "", .descriptor = &descriptor});
    index_ = &rules_.descriptor_index;
    now_ = now;
    is_preflight_ = false;
}

std::optional<std::size_t> LimitMatcher::route() {
    std::optional<std::size_t> server;
    for (const std::size_t candidate : rules_.route_index.find(context_, scratch_)) {
        const Selector& match = rules_.routes[candidate].match;
        if (!match.empty() && !context_.meets(match, Spellings::any)) continue;
        server = candidate;
        break;
    }
    if (!is_preflight_ || !rules_.routes_beyond_preflights || (server && names_options(rules_.routes[*server].match))) {
        return server;
    }
    const std::optional<std::size_t> announced = route_announced_request(rules_.routes, context_);
    return announced ? announced : server;
}

std::span<const LimitIndex> LimitMatcher::candidates() {
    return index_->find(context_, scratch_);
}

MatchResult LimitMatcher::apply(LimitIndex limit, Charges& charges, Charges* unlimited) {
    const LimitRule& rule = rules_.limits[limit];
    context_.set_parameter_paths(rule.parameter_paths);
    const MatchResult::Kind kind = select(rule);
    return kind == MatchResult::Kind::charged ? add_charges(limit, charges, unlimited) : MatchResult{kind};
}

MatchResult LimitMatcher::apply_to_caller(LimitIndex limit, Charges& charges) {
    const LimitRule& rule = rules_.limits[limit];
    if (!rule.is_active(now_)) return {MatchResult::Kind::inactive};
    const auto may_match = [this](const Clause& clause) {
        return std::all_of(clause.begin(), clause.end(), [this](const Condition& condition) {
            return !condition.attribute.describes_caller() || context_.holds(condition, Spellings::any);
        });
    };
    const auto always_excepts = [this](const Clause& clause) {
        return std::all_of(clause.begin(), clause.end(), [this](const Condition& condition) {
            return condition.attribute.describes_caller() && context_.holds(condition, Spellings::all);
        });
    };
    if (!rule.match.empty() && std::none_of(rule.match.begin(), rule.match.end(), may_match)) {
        return {MatchResult::Kind::unmatched};
    }
    if (std::any_of(rule.except.begin(), rule.except.end(), always_excepts)) return {MatchResult::Kind::excepted};
    return add_charges(limit, charges, nullptr);
}

MatchResult::Kind LimitMatcher::select(const LimitRule& rule) {
    using Kind = MatchResult::Kind;
    if (!rule.is_active(now_)) return Kind::inactive;
    if (is_preflight_ && !rule.counts_preflights) return Kind::preflight;
    // No body is read for a request that is exempt by its head.
    if (!rule.except.empty() && reads_body(rule.match) && !reads_body(rule.except) &&
        context_.meets(rule.except, Spellings::all)) {
        return Kind::excepted;
    }
    if (!rule.match.empty() && !context_.meets(rule.match, Spellings::any)) return Kind::unmatched;
    return !rule.except.empty() && context_.meets(rule.except, Spellings::all) ? Kind::excepted : Kind::charged;
}

// There is a key for each combination of the attributes' values. The first round also counts the combinations.
MatchResult LimitMatcher::add_charges(LimitIndex limit, Charges& charges, Charges* unlimited) {
    using Kind = MatchResult::Kind;
    const LimitRule& rule = rules_.limits[limit];
    MatchResult result{Kind::unlimited};
    for (std::size_t combination = 0, combinations = 1; combination < combinations; ++combination) {
        key_.clear();
        if (rule.per.empty()) key_ = global_key;
        std::size_t rest = combination;
        for (const Attribute& attribute : rule.per) {
            std::size_t values = 1;
            if (const MatchResult part = check_part(rule, attribute, values); part.kind != Kind::charged) return part;
            if (combination == 0) combinations *= values;
            if (combinations > max_keys_of_request) return {Kind::ambiguous, &attribute};
            append_part_or_address(key_, attribute, rest == 0 ? 0 : rest % values);
            if (rest != 0) rest /= values;
        }
        if (const Quota* quota = choose_quota(limit)) {
            result = add_charges_of_key(limit, *quota, charges);
            if (result.kind != Kind::charged) return result;
        } else if (unlimited != nullptr) {
            add_charges_of_key(limit, no_quota, *unlimited);
        }
    }
    return result;
}

MatchResult LimitMatcher::add_charges_of_key(LimitIndex limit, const Quota& quota, Charges& charges) {
    const LimitRule& rule = rules_.limits[limit];
    std::size_t members = 1;
    if (rule.of) {
        const MatchResult member = check_part(rule, *rule.of, members);
        if (member.kind != MatchResult::Kind::charged) return member;
    }
    for (std::size_t member = 0; member < members; ++member) {
        Charge& charge = charges.add(limit, quota, price(rule.cost));
        charge.key.append(key_);
        if (rule.of) append_part_or_address(charge.member, *rule.of, member);
        if (rule.fair) append_part_or_address(charge.lane, *rule.fair);
        if (rule.weights.empty()) continue;
        auto weight = rule.weights.find(plan().first());
        if (weight == rule.weights.end()) weight = rule.weights.find("default");
        if (weight != rule.weights.end()) charge.weight = weight->second;
    }
    return {};
}

MatchResult LimitMatcher::check_part(const LimitRule& rule, const Attribute& attribute, std::size_t& values) {
    using Kind = MatchResult::Kind;
    const Fact& fact = context_.get(attribute);
    if (fact.ambiguous()) return {Kind::ambiguous, &attribute};
    values = fact.counted();
    if (!fact.absent()) return {};
    if (rule.missing == Missing::skip) return {Kind::skipped, &attribute};
    // A browser sends no credentials with a preflight, so rejecting that would shut every web page out.
    if (is_preflight_) return {};
    const bool rejects = rule.missing == Missing::reject;
    if (attribute.kind == AttributeKind::key && (rejects || rule.needs_known_key) &&
        !context_.facts().has_known_key()) {
        return {Kind::unauthorized, &attribute};
    }
    if (!rejects) return {};
    return {attribute.kind == AttributeKind::user ? Kind::unauthorized : Kind::lacking, &attribute};
}

void LimitMatcher::append_part_or_address(std::string& key, const Attribute& attribute, std::size_t position) {
    if (const std::string_view shown = context_.shown(attribute, position); !shown.empty()) {
        append_key_part(key, attribute, shown);
        return;
    }
    const Attribute& address = rules_.clients.attributes[AttributeKind::ip];
    append_key_part(key, address, context_.shown(address));
}

const Quota* LimitMatcher::choose_quota(LimitIndex limit) {
    const LimitSpec& spec = (*rules_.specs)[limit];
    const QuotaTable& table = rules_.limits[limit].quotas;
    const IpAddress* address = &context_.facts().address();
    if (accounts_ != nullptr) {
        if (const auto managed = accounts_->find_override(spec, limit, key_, address, now_)) return *managed;
    }
    QuotaChoice choice = table.standard;
    if (const QuotaOverride* own = table.find_override(key_, address, now_)) {
        choice = own->quota;
    } else if (!table.by_plan.empty()) {
        // A plan header that was sent twice is no list of plans.
        choice = table.for_plans(plan().aliases ? plan().values() : plan().values().first(1));
    }
    return choice ? &spec.quotas[*choice] : nullptr;
}

Units LimitMatcher::price(const Cost& cost) {
    Units dearest = 0;
    if (cost.reserve) {
        for (const std::string& value : context_.get(*cost.reserve).values()) {
            dearest = std::max(dearest, parse_units(value).value_or(0));
        }
    }
    // Where spellings disagree about which case is the first to hold, the dearest counts.
    for (const CostCase& priced : cost.cases) {
        if (!context_.meets(priced.match, Spellings::any)) continue;
        dearest = std::max(dearest, priced.cost);
        if (context_.meets(priced.match, Spellings::all)) return dearest;
    }
    return std::max(dearest, cost.otherwise);
}

}  // namespace headgate
