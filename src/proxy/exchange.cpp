#include "proxy/exchange.hpp"

#include <fmt/format.h>

#include "proxy/described_request.hpp"

namespace headgate {
namespace {

// nginx's status for a client that left before any reply.
constexpr unsigned client_closed_request = 499;

}  // namespace

Exchange::Exchange(WorkerContext& context, ObjectPool<Exchange>& pool)
    : context_{context}, pool_{pool}, deadline_{context.loop.deadlines(), *this}, forwarder_{context, body_, *this} {
    admission_.charges = &evaluation_.charges;
    admission_.on_decided = [this] { on_verdict(context_.loop.tick()); };
}

void Exchange::start(ClientStream& client, ListenMode mode, std::shared_ptr<ConfigSnapshot> snapshot) {
    const Request& request = client.request();
    const Instant now = context_.loop.since_input();
    snapshot_ = std::move(snapshot);
    current_ = {.client = &client, .head = &request.head, .mode = mode, .arrived_at = now.steady, .decided_at = now};
    client.set_handler(*this);
    if (request.error) return answer_problem(request.error);
    body_.start(client, settings().max.body);
    if (body_.error()) return answer_problem(body_.error());
    if (mode == ListenMode::decide) {
        if (const HttpError error = read_described_request(request.head, described_)) return answer_problem(error);
        current_.head = &described_;
    }
    if (request.head.fields.has(FieldId::x_forwarded_for)) warn_of_untrusted_proxy();
    evaluate(request.body.is_empty() ? std::optional{std::string_view{}} : std::nullopt);
}

void Exchange::warn_of_untrusted_proxy() {
    const IpAddress& peer = current_.client->request().peer;
    std::atomic<bool>& warned = context_.logs.warned_of_untrusted_proxy;
    if (warned.load(std::memory_order_relaxed) || !peer.is_private() || snapshot_->evaluator.is_trusted_proxy(peer))
        return;
    if (warned.exchange(true)) return;
    context_.logs.console.warn(
        fmt::format("{} sends X-Forwarded-For but is not a trusted proxy, so everyone behind it counts as one client; "
                    "if it is your proxy, add it to clients.trusted_proxies",
                    peer.to_string()));
}

void Exchange::evaluate(std::optional<std::string_view> body) {
    const Instant now = context_.loop.recent_instant();
    snapshot_->evaluator.evaluate({*current_.head, current_.client->request().peer, now, body, has_access_log()},
                                  evaluation_);
    current_.is_judged = true;
    if (evaluation_.next == Evaluation::Next::reject) return answer_problem({evaluation_.status, evaluation_.detail});
    if (evaluation_.next == Evaluation::Next::read_body) return collect_body();
    if (current_.mode == ListenMode::decide) {
        leave_out_slots();
    } else if (!evaluation_.server) {
        return answer_problem({404, "no server takes this request"});
    }

    current_.stage = Stage::awaiting_verdict;
    if (evaluation_.charges.empty()) {
        admission_.verdict = {};
    } else if (!snapshot_->store->decide(admission_, now)) {
        return;
    }
    on_verdict(now);
}

void Exchange::collect_body() {
    current_.stage = Stage::collecting_body;
    const std::size_t had = body_.collected().size();
    const BodyPiece::Next next = body_.collect();
    if (next == BodyPiece::Next::broken) return answer_problem(body_.error());
    if (next == BodyPiece::Next::end) {
        deadline_.cancel();
        context_.loop.tick();
        return evaluate(body_.collected());
    }
    if (next == BodyPiece::Next::more) current_.client->yield();
    if (body_.collected().size() > had || deadline_.due() == SteadyTime::max()) {
        deadline_.set(context_.loop.recent() + settings().timeouts.stall);
    }
    current_.client->flush();
}

// A listener that only decides never sees a request end, so it has no slots to hold.
void Exchange::leave_out_slots() {
    const LimitSpecs& limits = *snapshot_->config->limits;
    evaluation_.charges.erase_if(
        [&](const Charge& charge) { return limits[charge.limit].algorithm == Algorithm::concurrent; });
}

void Exchange::on_verdict(Instant now) {
    const Verdict& verdict = admission_.verdict;
    current_.stage = Stage::delayed;
    current_.is_decided = true;
    current_.decided_at = now;
    if (snapshot_->recorder) snapshot_->recorder->on_verdict(evaluation_.charges, verdict, now);
    switch (verdict.result) {
        case Result::allowed: return verdict.delay > Duration{} ? deadline_.set(now.steady + verdict.delay) : proceed();
        case Result::limited: context_.local_reply.start_refusal(decision()); return send_local_reply(true);
        case Result::unavailable: return answer_problem({503, "the limits cannot be decided just now"});
    }
}

void Exchange::proceed() {
    if (current_.mode == ListenMode::decide) {
        // With no reply to go by, every charge stands as it was made.
        for (std::size_t i = 0; evaluation_.meters_reply && i < evaluation_.charges.size(); ++i) {
            if (!decision().limit(i).counts_by_status && !decision().limit(i).settles) continue;
            admission_.ticket.settle(i, evaluation_.charges[i].cost, context_.loop.recent_instant());
        }
        admission_.ticket.release(context_.loop.recent_instant());
        context_.local_reply.start(200);
        return send_local_reply(true);
    }
    current_.stage = Stage::forwarding;
    if (evaluation_.meters_reply) meter_.emplace(*snapshot_->config->rules, evaluation_, admission_.ticket);
    const Request& request = current_.client->request();
    const Fields& fields = request.head.fields;
    const bool tells_its_origin = fields.has(FieldId::x_forwarded_host) || fields.has(FieldId::x_forwarded_proto);
    follow(forwarder_.start({
        .client = current_.client,
        .server = &settings().servers[*evaluation_.server],
        .balancer = &snapshot_->balancers[*evaluation_.server],
        .affinity = evaluation_.affinity,
        .options = {.trusts_peer = tells_its_origin && snapshot_->evaluator.is_trusted_proxy(request.peer),
                    .needs_plain_reply = evaluation_.reads_reply_body,
                    .request_id = has_access_log() ? request_id() : std::string_view{}},
        .observes_body = evaluation_.meters_reply,
    }));
}

void Exchange::follow(Forwarder::Status status) {
    const Forwarder::Account& account = forwarder_.account();
    switch (status) {
        case Forwarder::Status::working: return deadline_.set(forwarder_.due());
        case Forwarder::Status::complete: return end(Ending::finish, account.status, account.body_bytes);
        case Forwarder::Status::abort: return end(Ending::abort, account.status, account.body_bytes);
        case Forwarder::Status::failed: return answer_problem(account.error);
    }
}

void Exchange::on_progress() {
    if (current_.stage == Stage::forwarding) return on_ready();
    if (current_.stage == Stage::collecting_body) collect_body();
}

void Exchange::on_deadline() {
    if (current_.stage == Stage::forwarding) return follow(forwarder_.expire());
    if (current_.stage == Stage::delayed) return proceed();
    answer_problem({408, "the request's body stalled"});
}

void Exchange::on_client_gone() {
    if (current_.stage == Stage::awaiting_verdict) snapshot_->store->cancel(admission_);
    const Forwarder::Account& account = forwarder_.account();
    end(Ending::client_gone, account.status != 0 ? account.status : client_closed_request, account.body_bytes);
}

void Exchange::on_reply_head(const ReplyHead& head) {
    const Instant now = context_.loop.recent_instant();
    if (meter_) meter_->on_head(head, now);
    context_.limit_headers.prepare(settings().headers, decision(), now);
}

void Exchange::on_upstream_failure(UpstreamFailure failure) {
    if (snapshot_->recorder) snapshot_->recorder->on_upstream_failure(*evaluation_.server, failure);
}

void Exchange::answer_problem(HttpError error) {
    LocalReply& reply = context_.local_reply;
    reply.start_problem(error.status, error.detail);
    if (error.status == 401) reply.fields().add("WWW-Authenticate", "Bearer");
    if (error.status == 503) reply.fields().add("Retry-After", "1");
    // Otherwise the charges are about to be given back, and the figures would be wrong.
    send_local_reply(forwarder_.account().reached_upstream);
}

void Exchange::send_local_reply(bool with_limit_headers) {
    const Instant now = context_.loop.recent_instant();
    LocalReply& reply = context_.local_reply;
    if (with_limit_headers) {
        context_.limit_headers.prepare(settings().headers, decision(), now);
        context_.limit_headers.add_to(reply.fields());
    }
    reply.fields().add("X-Request-Id", request_id(), FieldId::x_request_id);
    reply.allow_origin(*current_.head);
    const std::size_t bytes = reply.write_to(*current_.client, now.wall);
    end(Ending::finish, reply.status(), bytes);
}

// The charges are settled before the last bytes go out, so that a client's next request finds its slot free.
void Exchange::end(Ending ending, unsigned status, std::uint64_t bytes) {
    const bool is_timed = snapshot_->recorder || has_access_log();
    const Instant now = is_timed ? context_.loop.tick() : context_.loop.recent_instant();
    settle(now);
    if (snapshot_->recorder) {
        const Forwarder::Account& account = forwarder_.account();
        snapshot_->recorder->on_finished({current_.is_judged ? evaluation_.server : std::nullopt, status,
                                          now.steady - current_.arrived_at,
                                          account.status != 0 ? account.latency : std::nullopt});
    }
    if (has_access_log() || (is_worth_showing() && context_.logs.console.admits_refusal(now.steady))) {
        log(status, bytes, now);
    }
    deadline_.cancel();
    forwarder_.reset();
    body_.release();
    snapshot_.reset();
    if (ending == Ending::finish) current_.client->finish();
    if (ending == Ending::abort) current_.client->abort();
    pool_.give_back(std::unique_ptr<Exchange>{this});
}

void Exchange::settle(Instant now) {
    const Forwarder::Account& account = forwarder_.account();
    if (meter_ && account.status != 0) meter_->on_end(now);
    meter_.reset();
    if (!account.reached_upstream) return admission_.ticket.refund(now);
    std::optional<UpstreamSample> sample;
    if (account.latency)
        sample = {*account.latency, account.status == 0 || (account.status >= 502 && account.status <= 504)};
    admission_.ticket.release(now, sample);
}

}  // namespace headgate
