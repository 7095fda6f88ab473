#include "replay/simulation.hpp"

#include <algorithm>

#include "queue/slot_queues.hpp"
#include "store/memory_counters.hpp"

namespace headgate {
namespace {

// Sweeping goes by requests, not by the log's time, which may pass by months.
constexpr std::uint64_t requests_between_sweeps = 8192;

bool is_keyed_by_address(const Charge& charge) {
    return charge.key.starts_with("ip=") || charge.key.find(" ip=") != std::string::npos;
}

}  // namespace

std::optional<Units> settled_cost(const LogRecord& record, const LimitSpec& spec, const Cost& cost) {
    if (!spec.settles || record.was_refused) return std::nullopt;
    if (needs_logged_costs(cost)) return record.costs() != nullptr ? record.costs()->cost_of(spec, cost) : std::nullopt;
    if (!record.bytes) return std::nullopt;
    return static_cast<Units>(std::min<std::uint64_t>(*record.bytes, max_amount));
}

Simulation::Simulation(const Config& config, Coverage& coverage, Listener listener)
    : config_{config},
      coverage_{coverage},
      listener_{std::move(listener)},
      evaluator_{config.rules},
      counters_{with_slot_queues(make_memory_counters())} {}

Simulation::~Simulation() {
    for (Flight* flight : unreported_) {
        if (!flight->is_decided) store_->cancel(flight->admission);
    }
}

void Simulation::play(LogRecord& record) {
    clock_.advance_to(record.time);
    if (!store_) {
        counters_->configure(config_.limits, clock_.now());
        store_ = counters_->open(clock_);
    }
    if (++played_ % requests_between_sweeps == 0) counters_->maintain(clock_.now());

    Flight& flight = board();
    std::swap(flight.record, record);
    evaluate(flight);
    if (flight.evaluation.charges.empty()) {
        flight.admission.verdict = {};
        on_decided(flight);
    } else if (store_->decide(flight.admission, clock_.now())) {
        on_decided(flight);
    }
}

void Simulation::finish() {
    while (!unreported_.empty() && clock_.run_next()) {
    }
}

Simulation::Flight& Simulation::board() {
    if (idle_.empty()) {
        Flight& fresh = flights_.emplace_back();
        fresh.admission.charges = &fresh.evaluation.charges;
        fresh.admission.on_decided = [this, &fresh] { on_decided(fresh); };
        idle_.push_back(&fresh);
    }
    Flight& flight = *idle_.back();
    idle_.pop_back();
    flight.is_decided = false;
    flight.holds = 2;
    unreported_.push_back(&flight);
    return flight;
}

void Simulation::evaluate(Flight& flight) {
    const LogRecord& record = flight.record;
    coverage_.observe(record, played_ - 1);
    record.describe(head_, identity_);
    evaluator_.evaluate({.head = head_,
                         .peer = record.address.value_or(IpAddress{}),
                         .now = clock_.now(),
                         .body = "",
                         .recorded = &identity_,
                         .left_out = &coverage_.not_judged()},
                        flight.evaluation);
    Charges& charges = flight.evaluation.charges;
    // The gateway answers 404 before it asks the counters.
    if (!flight.evaluation.server && !config_.settings.servers.empty() && coverage_.can_route()) charges.clear();
    // Lines that name no client are not all one client.
    flight.lacks_client = !record.has_client() && std::any_of(charges.begin(), charges.end(), is_keyed_by_address);
    if (flight.lacks_client) charges.erase_if(is_keyed_by_address);
    if (flight.evaluation.next != Evaluation::Next::reject) take_logged_reserves(record, charges);
}

void Simulation::take_logged_reserves(const LogRecord& record, Charges& charges) const {
    bool has_free_call = false;
    for (std::size_t i = 0; i < charges.size(); ++i) {
        Charge& charge = charges[i];
        const Cost& cost = config_.rules->limits[charge.limit].cost;
        if (!needs_logged_costs(cost)) continue;
        const LimitSpec& spec = (*config_.limits)[charge.limit];
        std::optional<Units> reserve = record.costs() != nullptr ? record.costs()->reserve_of(spec) : std::nullopt;
        // For a limit that the gateway did not have, what the call came to stands in.
        if (!reserve && (cost.model || !cost.reserve.empty())) reserve = settled_cost(record, spec, cost);
        // What a call that was refused would have cost is not known.
        if (!reserve && cost.model) reserve = record.was_refused ? 1 : 0;
        charge.cost = reserve.value_or(charge.cost);
        if (cost.model && spec.unit == Unit::tokens) charge.cost = most_tokens_reserved(charge.cost, *charge.quota);
        has_free_call |= cost.model && charge.cost == 0;
    }
    if (!has_free_call) return;
    charges.erase_if(
        [this](const Charge& charge) { return charge.cost == 0 && config_.rules->limits[charge.limit].cost.model; });
}

void Simulation::on_decided(Flight& flight) {
    flight.is_decided = true;
    flight.decided_at = clock_.now();
    const Charges& charges = flight.evaluation.charges;
    const auto holds_a_slot = [this](const Charge& charge) {
        return (*config_.limits)[charge.limit].algorithm == Algorithm::concurrent;
    };
    const bool end_matters =
        flight.evaluation.meters_reply || std::any_of(charges.begin(), charges.end(), holds_a_slot);
    const Duration length = std::max(flight.record.duration.value_or(Duration{}), flight.admission.verdict.delay);
    if (flight.admission.ticket && end_matters && length > Duration{}) {
        clock_.post_after(length, [this, &flight] { end(flight); });
    } else {
        end(flight);
    }
    report_decided();
}

void Simulation::end(Flight& flight) {
    Ticket& ticket = flight.admission.ticket;
    if (ticket && flight.evaluation.meters_reply && !flight.record.was_refused) settle(flight);
    ticket.release(clock_.now());
    let_go(flight);
}

void Simulation::settle(Flight& flight) {
    const LogRecord& record = flight.record;
    const Charges& charges = flight.evaluation.charges;
    for (std::size_t i = 0; i < charges.size(); ++i) {
        const LimitSpec& spec = (*config_.limits)[charges[i].limit];
        const LimitRule& rule = config_.rules->limits[charges[i].limit];
        if (spec.counts_by_status && record.status == 0) continue;
        std::optional<Units> cost = settled_cost(record, spec, rule.cost);
        if (spec.counts_by_status) cost = rule.counted[record.status] ? cost.value_or(charges[i].cost) : 0;
        if (cost) flight.admission.ticket.settle(i, *cost, clock_.now());
    }
}

void Simulation::report_decided() {
    while (!unreported_.empty() && unreported_.front()->is_decided) {
        Flight& flight = *unreported_.front();
        unreported_.pop_front();
        const Verdict& verdict = flight.admission.verdict;
        listener_({flight.record,
                   {*config_.limits, flight.evaluation.charges, verdict, flight.decided_at},
                   flight.evaluation.next == Evaluation::Next::reject && verdict.result == Result::allowed,
                   flight.decided_at.wall - flight.record.time + verdict.delay,
                   flight.record.is_from_balancer() && !evaluator_.is_trusted_proxy(*flight.record.address),
                   flight.lacks_client});
        let_go(flight);
    }
}

void Simulation::let_go(Flight& flight) {
    if (--flight.holds == 0) idle_.push_back(&flight);
}

}  // namespace headgate
