#include "rules/rule_evaluator.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "base/text.hpp"
#include "rules/limit_matcher.hpp"

namespace headgate {
namespace {

bool body_may_be_too_large(const EvaluationInput& input) {
    if (input.body) return false;
    const auto length = parse_integer<std::uint64_t>(input.head.fields.find(FieldId::content_length).value_or(""));
    return !length || *length > max_inspected_body;
}

bool looks_into_body(const LimitRule& rule) {
    const std::vector<const Attribute*> used = rule.attributes();
    return std::any_of(used.begin(), used.end(), [](const Attribute* attribute) { return attribute->in_body(); });
}

}  // namespace

struct RuleEvaluator::State {
    explicit State(std::shared_ptr<const Rules> compiled) : rules{std::move(compiled)}, matcher{*rules} {
        for (std::size_t limit = 0; limit < rules->limits.size(); ++limit) {
            is_dry_run_on_body.push_back((*rules->specs)[limit].dry_run && looks_into_body(rules->limits[limit]));
        }
    }

    // Returns the first finding that rejects the request, if any does.
    std::optional<MatchResult> charge(Evaluation& evaluation, const EvaluationInput& input);
    std::uint64_t affinity(const Attribute& sticky);
    void describe(Sender& sender);

    std::shared_ptr<const Rules> rules;
    LimitMatcher matcher;
    std::vector<bool> is_dry_run_on_body;
    std::string sticky_key;
};

std::optional<MatchResult> RuleEvaluator::State::charge(Evaluation& evaluation, const EvaluationInput& input) {
    for (const LimitIndex limit : matcher.candidates()) {
        if (input.left_out != nullptr && (*input.left_out)[limit]) continue;
        // Asking for the body could end in a 413, and a dry run must cause no refusal.
        if (is_dry_run_on_body[limit] && body_may_be_too_large(input)) continue;
        const MatchResult match = matcher.assess(limit, evaluation.charges);
        const LimitSpec& spec = (*rules->specs)[limit];
        if (match.kind == MatchResult::Kind::charged && (spec.counts_by_status || spec.settles)) {
            const std::vector<ReplyMeasure>& measures = rules->limits[limit].cost.settle;
            evaluation.meters_reply = true;
            evaluation.reads_reply_body |=
                std::any_of(measures.begin(), measures.end(),
                            [](const ReplyMeasure& measure) { return measure.kind == ReplyMeasure::Kind::json; });
        }
        const Attribute* ambiguous = matcher.subject().take_ambiguous();
        // A dry run never refuses.
        if (spec.dry_run) continue;
        if (ambiguous != nullptr) return MatchResult{MatchResult::Kind::ambiguous, ambiguous};
        if (match.kind == MatchResult::Kind::lacking || match.kind == MatchResult::Kind::ambiguous) return match;
    }
    return std::nullopt;
}

std::uint64_t RuleEvaluator::State::affinity(const Attribute& sticky) {
    sticky_key.clear();
    matcher.append_part_or_address(sticky_key, sticky);
    return boost::endian::load_big_u64(sha256(sticky_key).data());
}

void RuleEvaluator::State::describe(Sender& sender) {
    RequestFacts& facts = matcher.subject().facts();
    const Clients& clients = rules->clients;
    sender.user = facts.shown(clients.attributes[AttributeKind::user]);
    if (clients.knows_locations()) sender.location = facts.location_name();
    if (clients.knows_plans()) sender.plan = facts.shown(clients.attributes[AttributeKind::plan]);
}

RuleEvaluator::RuleEvaluator(std::shared_ptr<const Rules> rules) : state_{std::make_unique<State>(std::move(rules))} {}

RuleEvaluator::~RuleEvaluator() = default;

void RuleEvaluator::evaluate(const EvaluationInput& input, Evaluation& evaluation) {
    LimitMatcher& matcher = state_->matcher;
    evaluation.next = Evaluation::Next::decide;
    evaluation.status = 0;
    evaluation.detail.clear();
    evaluation.charges.clear();
    evaluation.meters_reply = evaluation.reads_reply_body = false;
    evaluation.server = matcher.begin(input);
    const Route* route = evaluation.server ? &state_->rules->routes[*evaluation.server] : nullptr;
    evaluation.affinity = route != nullptr && route->sticky ? state_->affinity(*route->sticky) : 0;

    Sender& sender = evaluation.sender;
    sender.address = matcher.subject().facts().address();
    sender.user.clear();
    sender.location.clear();
    sender.plan.clear();
    if (input.describe_sender) state_->describe(sender);

    const Attribute* unroutable = matcher.subject().take_ambiguous();
    const std::optional<MatchResult> rejection = unroutable != nullptr
                                                     ? MatchResult{MatchResult::Kind::ambiguous, unroutable}
                                                     : state_->charge(evaluation, input);
    const bool wants_body = matcher.subject().facts().wants_body();
    if (!rejection && !wants_body) return;

    evaluation.charges.clear();
    evaluation.meters_reply = evaluation.reads_reply_body = false;
    if (wants_body) {
        evaluation.next = Evaluation::Next::read_body;
        return;
    }
    const bool lacking = rejection->kind == MatchResult::Kind::lacking;
    const bool anonymous = lacking && rejection->attribute->kind == AttributeKind::user;
    evaluation.next = Evaluation::Next::reject;
    evaluation.status = anonymous ? 401 : 400;
    if (anonymous) {
        evaluation.detail = "The request has no valid credentials.";
        return;
    }
    evaluation.detail.append(lacking ? "The request lacks " : "The request has conflicting values for ")
        .append(rejection->attribute->spelling)
        .append(".");
}

bool RuleEvaluator::is_trusted_proxy(const IpAddress& peer) const {
    return state_->rules->clients.addresses.trusted_proxies.contains(peer);
}

void RuleEvaluator::append_safe_target(std::string& out, std::string_view target) const {
    state_->rules->append_safe_target(out, target);
}

}  // namespace headgate
