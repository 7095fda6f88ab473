#include "rules/reply_meter.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "rules/json_tally.hpp"
#include "rules/limit_matcher.hpp"

namespace headgate {
namespace {

// A charge whose final cost the reply tells.
struct OpenCharge {
    std::size_t position = 0;
    // Unset while no term has had a value.
    std::optional<Units> total;
    bool counts_bytes = false;
    std::vector<JsonTally> tallies;

    void add(std::optional<Units> term) {
        if (term) total = std::min(total.value_or(0) + *term, max_amount);
    }
};

OpenCharge open_charge(std::size_t position, const Cost& cost, const Fields& fields) {
    OpenCharge charge{.position = position};
    const bool is_plain = equals_ignoring_case(fields.find("content-encoding").value_or("identity"), "identity");
    const bool is_event_stream =
        starts_with_ignoring_case(fields.find("content-type").value_or(""), "text/event-stream");
    for (const ReplyMeasure& measure : cost.settle) {
        switch (measure.kind) {
            case ReplyMeasure::Kind::header: charge.add(parse_units(fields.find(measure.header).value_or(""))); break;
            case ReplyMeasure::Kind::bytes: charge.counts_bytes = true; break;
            case ReplyMeasure::Kind::json:
                if (is_plain) charge.tallies.emplace_back(measure.pointer, is_event_stream);
                break;
        }
    }
    return charge;
}

}  // namespace

struct ReplyMeter::State {
    const Rules& rules;
    const Charges& charges;
    Ticket& ticket;
    std::vector<OpenCharge> open;
    Units body_bytes = 0;
    Units request_bytes = 0;

    void settle(const OpenCharge& charge, Instant now) {
        ticket.settle(charge.position, charge.total.value_or(charges[charge.position].cost), now);
    }
};

ReplyMeter::ReplyMeter(const Rules& rules, const Charges& charges, Ticket& ticket)
    : state_{std::make_unique<State>(State{rules, charges, ticket})} {}

ReplyMeter::~ReplyMeter() = default;

void ReplyMeter::on_head(const ReplyHead& reply, Instant now) {
    for (std::size_t position = 0; position < state_->charges.size(); ++position) {
        const LimitIndex limit = state_->charges[position].limit;
        const LimitSpec& spec = (*state_->rules.specs)[limit];
        const LimitRule& rule = state_->rules.limits[limit];
        if (!spec.counts_by_status && !spec.settles) continue;
        // A line of a log may lack its status, and then the charge stands.
        if (spec.counts_by_status && reply.status == 0) continue;
        if (spec.counts_by_status && (reply.status >= rule.counted.size() || !rule.counted[reply.status])) {
            state_->ticket.settle(position, 0, now);
            continue;
        }
        OpenCharge charge = open_charge(position, rule.cost, reply.fields);
        if (charge.counts_bytes || !charge.tallies.empty()) {
            state_->open.push_back(std::move(charge));
        } else {
            state_->settle(charge, now);
        }
    }
}

void ReplyMeter::on_body(std::string_view bytes) {
    on_body_size(bytes.size());
    for (OpenCharge& charge : state_->open) {
        for (JsonTally& tally : charge.tallies) tally.feed(bytes);
    }
}

void ReplyMeter::on_body_size(std::uint64_t bytes) {
    state_->body_bytes += static_cast<Units>(std::min<std::uint64_t>(bytes, max_amount));
}

void ReplyMeter::on_request_size(std::uint64_t bytes) {
    state_->request_bytes = static_cast<Units>(std::min<std::uint64_t>(bytes, max_amount));
}

void ReplyMeter::on_end(Instant now, ReplyEnd end) {
    for (OpenCharge& charge : state_->open) {
        if (charge.counts_bytes) charge.add(state_->body_bytes);
        for (const JsonTally& tally : charge.tallies) charge.add(tally.last());
        // What an unfinished reply has reported may be only a part of its cost.
        if (end != ReplyEnd::complete) {
            charge.total = std::max(charge.total.value_or(0), state_->charges[charge.position].cost);
        }
        state_->settle(charge, now);
    }
    state_->open.clear();
}

}  // namespace headgate
