#include "rules/gate.hpp"

#include <stdexcept>

#include "identity/fingerprint.hpp"
#include "rules/reply_meter.hpp"
#include "store/memory_counters.hpp"

namespace headgate::test {

Call by(const std::string& key, std::string method, std::string target) {
    return {.method = std::move(method), .target = std::move(target), .headers = {{"X-API-Key", key}}};
}

std::string fingerprint(const std::string& credential) {
    return Fingerprint::of(credential).to_string();
}

Gate::Gate(const std::string& limits, const std::string& clients, const std::string& more)
    : counters{make_memory_counters()}, preamble_{more + "\nclients: {" + clients + "}\n"} {
    reload(limits);
}

void Gate::reload(const std::string& limits) {
    const LoadResult loaded = parse_config(preamble_ + "limits: [" + limits + "]\n", "rules.yaml");
    if (!loaded.config) throw std::invalid_argument{loaded.errors.front()};
    config = loaded.config;
    counters->configure(config->limits, clock.now());
    store_ = counters->open(clock);
    judge_ = std::make_unique<Judge>(config->rules);
}

const Judgement& Gate::judge(const Call& call) {
    RequestHead head{.method = call.method, .target = call.target, .host = call.host};
    for (const auto& [name, value] : call.headers) head.fields.add(name, value);
    JudgeInput input{
        .head = head, .peer = IpAddress::parse(call.peer).value(), .now = clock.now(), .describe_sender = true};
    if (call.body.empty()) input.body = "";
    judge_->judge(input, judgement_);
    if (judgement_.next == Judgement::Next::read_body) {
        input.body = call.body;
        judge_->judge(input, judgement_);
    }
    return judgement_;
}

std::string Gate::keys(const Call& call) {
    if (judge(call).next == Judgement::Next::reject) return std::to_string(judgement_.status);
    std::string keys;
    for (const Charge& charge : judgement_.charges) keys += (keys.empty() ? "" : " | ") + charge.key;
    return keys;
}

Verdict Gate::start(const Call& call) {
    if (judge(call).next != Judgement::Next::decide) throw std::logic_error{"rejected: " + judgement_.detail};
    InFlight& request = in_flight_.emplace_back();
    request.charges = judgement_.charges;
    request.admission.charges = &request.charges;
    if (!store_->decide(request.admission, clock.now())) throw std::logic_error{"counters in memory answer at once"};
    return request.admission.verdict;
}

Verdict Gate::send(const Call& call, const UpstreamReply& reply) {
    Verdict verdict = start(call);
    InFlight& request = in_flight_.back();
    if (verdict.result == Result::allowed && judgement_.meters_reply) {
        ReplyHead head{.status = reply.status};
        for (const auto& [name, value] : reply.headers) head.fields.add(name, value);
        ReplyMeter meter{*config->rules, request.charges, request.admission.ticket};
        meter.on_head(head, clock.now());
        for (const std::string& piece : reply.body) meter.on_body(piece);
        meter.on_end(clock.now());
    }
    request.admission.ticket.release(clock.now());
    in_flight_.pop_back();
    return verdict;
}

int Gate::passing(const Call& call, int count) {
    int passed = 0;
    for (int i = 0; i < count; ++i) passed += passes(call) ? 1 : 0;
    return passed;
}

}  // namespace headgate::test
