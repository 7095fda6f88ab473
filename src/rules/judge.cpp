#include "rules/judge.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "base/text.hpp"
#include "rules/assessor.hpp"

namespace headgate {
namespace {

bool body_may_be_too_large(const JudgeInput& input) {
    if (input.body) return false;
    const auto length = parse_integer<std::uint64_t>(input.head.fields.find(FieldId::content_length).value_or(""));
    return !length || *length > max_inspected_body;
}

bool looks_into_body(const LimitRule& rule) {
    const std::vector<const Attribute*> used = rule.attributes();
    return std::any_of(used.begin(), used.end(), [](const Attribute* attribute) { return attribute->in_body(); });
}

}  // namespace

struct Judge::State {
    explicit State(std::shared_ptr<const Rules> compiled) : rules{std::move(compiled)}, assessor{*rules} {
        for (std::size_t limit = 0; limit < rules->limits.size(); ++limit) {
            is_dry_run_on_body.push_back((*rules->specs)[limit].dry_run && looks_into_body(rules->limits[limit]));
        }
    }

    // Returns the first finding that rejects the request, if any does.
    std::optional<Finding> charge(Judgement& judgement, const JudgeInput& input);
    std::uint64_t affinity(const Attribute& sticky);
    void describe(Sender& sender);

    std::shared_ptr<const Rules> rules;
    Assessor assessor;
    std::vector<bool> is_dry_run_on_body;
    std::string sticky_key;
};

std::optional<Finding> Judge::State::charge(Judgement& judgement, const JudgeInput& input) {
    for (const LimitIndex limit : assessor.candidates()) {
        if (input.left_out != nullptr && (*input.left_out)[limit]) continue;
        // Asking for the body could end in a 413, and a dry run must cause no refusal.
        if (is_dry_run_on_body[limit] && body_may_be_too_large(input)) continue;
        const Finding finding = assessor.assess(limit, judgement.charges);
        const LimitSpec& spec = (*rules->specs)[limit];
        if (finding.kind == Finding::Kind::charged && (spec.counts_by_status || spec.settles)) {
            const std::vector<ReplyMeasure>& measures = rules->limits[limit].cost.settle;
            judgement.meters_reply = true;
            judgement.reads_reply_body |=
                std::any_of(measures.begin(), measures.end(),
                            [](const ReplyMeasure& measure) { return measure.kind == ReplyMeasure::Kind::json; });
        }
        const Attribute* ambiguous = assessor.subject().take_ambiguous();
        // A dry run never refuses.
        if (spec.dry_run) continue;
        if (ambiguous != nullptr) return Finding{Finding::Kind::ambiguous, ambiguous};
        if (finding.kind == Finding::Kind::lacking || finding.kind == Finding::Kind::ambiguous) return finding;
    }
    return std::nullopt;
}

std::uint64_t Judge::State::affinity(const Attribute& sticky) {
    sticky_key.clear();
    assessor.append_part_or_address(sticky_key, sticky);
    return boost::endian::load_big_u64(sha256(sticky_key).data());
}

void Judge::State::describe(Sender& sender) {
    RequestFacts& facts = assessor.subject().facts();
    const Clients& clients = rules->clients;
    sender.user = facts.shown(clients.attributes[AttributeKind::user]);
    if (clients.knows_locations()) sender.location = facts.location_name();
    if (clients.knows_plans()) sender.plan = facts.shown(clients.attributes[AttributeKind::plan]);
}

Judge::Judge(std::shared_ptr<const Rules> rules) : state_{std::make_unique<State>(std::move(rules))} {}

Judge::~Judge() = default;

void Judge::judge(const JudgeInput& input, Judgement& judgement) {
    Assessor& assessor = state_->assessor;
    judgement.next = Judgement::Next::decide;
    judgement.status = 0;
    judgement.detail.clear();
    judgement.charges.clear();
    judgement.meters_reply = judgement.reads_reply_body = false;
    judgement.server = assessor.begin(input);
    const Route* route = judgement.server ? &state_->rules->routes[*judgement.server] : nullptr;
    judgement.affinity = route != nullptr && route->sticky ? state_->affinity(*route->sticky) : 0;

    Sender& sender = judgement.sender;
    sender.address = assessor.subject().facts().address();
    sender.user.clear();
    sender.location.clear();
    sender.plan.clear();
    if (input.describe_sender) state_->describe(sender);

    const Attribute* unroutable = assessor.subject().take_ambiguous();
    const std::optional<Finding> rejection =
        unroutable != nullptr ? Finding{Finding::Kind::ambiguous, unroutable} : state_->charge(judgement, input);
    const bool wants_body = assessor.subject().facts().wants_body();
    if (!rejection && !wants_body) return;

    judgement.charges.clear();
    judgement.meters_reply = judgement.reads_reply_body = false;
    if (wants_body) {
        judgement.next = Judgement::Next::read_body;
        return;
    }
    const bool lacking = rejection->kind == Finding::Kind::lacking;
    const bool anonymous = lacking && rejection->attribute->kind == AttributeKind::user;
    judgement.next = Judgement::Next::reject;
    judgement.status = anonymous ? 401 : 400;
    if (anonymous) {
        judgement.detail = "The request has no valid credentials.";
        return;
    }
    judgement.detail.append(lacking ? "The request lacks " : "The request has conflicting values for ")
        .append(rejection->attribute->spelling)
        .append(".");
}

bool Judge::is_trusted_proxy(const IpAddress& peer) const {
    return state_->rules->clients.addresses.trusted_proxies.contains(peer);
}

void Judge::append_safe_target(std::string& out, std::string_view target) const {
    state_->rules->append_safe_target(out, target);
}

}  // namespace headgate
