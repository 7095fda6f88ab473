#include "proxy/forwarder.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace headgate {
namespace {

constexpr Duration tunnel_idle_time = std::chrono::hours{1};
constexpr HttpError no_upstream_reachable{502, "no upstream could be reached"};

bool is_idempotent(std::string_view method) {
    return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "PUT" || method == "DELETE" ||
           method == "TRACE";
}

}  // namespace

Forwarder::Status Forwarder::start(const Plan& plan) {
    plan_ = plan;
    if (const Stop stop = connect()) return *stop;
    // It is sent with the loop's other writes.
    connection_->socket().wake();
    return Status::working;
}

void Forwarder::reset() {
    drop_connection();
    splice_.clear();
    tried_.clear();
    was_resent_ = false;
    account_ = {};
}

Forwarder::Status Forwarder::advance() {
    while (true) {
        Stop stop = attempt_.is_established ? std::nullopt : connect();
        if (!stop) stop = pump_request();
        if (!stop) stop = pump_reply();
        if (stop) return *stop;
        // Without a connection, the attempt was lost and another is due.
        if (connection_) return conclude();
    }
}

Forwarder::Stop Forwarder::connect() {
    while (true) {
        if (!connection_) {
            if (const Stop stop = open_connection()) return stop;
        }
        const Io status = attempt_.is_reused ? Io::done : connection_->establish();
        if (status == Io::blocked) return Status::working;
        if (status == Io::done) break;
        note_connect_failure(connection_->failure());
    }
    begin_request();
    return std::nullopt;
}

Forwarder::Stop Forwarder::open_connection() {
    const SteadyTime now = context_.loop.recent();
    const std::shared_ptr<Backend>* backend = plan_.balancer->pick(plan_.affinity, tried_, now);
    if (backend == nullptr) {
        if (tried_.empty()) observer_.on_upstream_failure(UpstreamFailure::connect);
        account_.latency = Duration{};
        return give_up(account_.error ? account_.error : no_upstream_reachable);
    }
    attempt_ = {.started_at = now};
    // What closed one pooled connection has probably closed them all.
    if (!was_resent_) connection_ = context_.upstreams.take(**backend, observer_);
    attempt_.is_reused = connection_ != nullptr;
    if (!connection_) connection_ = UpstreamConnection::open(context_.loop, *backend, observer_);
    if (!connection_ && context_.free_a_descriptor()) {
        connection_ = UpstreamConnection::open(context_.loop, *backend, observer_);
    }
    if (!connection_) return give_up({503, "the gateway is out of file descriptors"});
    attempt_.counts_as_busy = plan_.server->balance == Balance::least_busy;
    if (attempt_.counts_as_busy) ++(*backend)->in_flight;
    return std::nullopt;
}

void Forwarder::begin_request() {
    Backend& backend = connection_->backend();
    if (backend.note_connected()) {
        context_.logs.console.info(fmt::format("upstream {} takes connections again", backend.describe()));
    }
    attempt_.is_established = true;
    attempt_.started_at = attempt_.progress_at = context_.loop.recent();
    attempt_.sent_before = connection_->codec().bytes_sent();
    write_forwarded_request(connection_->codec(), plan_.client->request(), *plan_.server, backend.authority(),
                            plan_.options);
}

void Forwarder::note_connect_failure(const std::string& cause) {
    Backend& backend = connection_->backend();
    if (backend.note_connect_failure(context_.loop.recent())) {
        context_.logs.console.warn(fmt::format("cannot connect to upstream {}: {}", backend.describe(), cause));
    }
    observer_.on_upstream_failure(UpstreamFailure::connect);
    tried_.push_back(&backend);
    drop_connection();
}

// The connection ended before the reply's head did.
Forwarder::Stop Forwarder::lose_connection() {
    const HttpError error{502, "the upstream closed the connection without a reply"};
    const bool may_have_run = connection_->codec().bytes_sent() != attempt_.sent_before;
    const bool safe_to_repeat = !may_have_run || is_idempotent(plan_.client->request().head.method);
    if (attempt_.heard_anything || !safe_to_repeat || std::exchange(was_resent_, true) || !body_.rewind()) {
        return fail(UpstreamFailure::broken, error);
    }
    // A pooled connection may just have grown old. A new one that closes speaks against its backend.
    if (!attempt_.is_reused) {
        observer_.on_upstream_failure(UpstreamFailure::broken);
        tried_.push_back(&connection_->backend());
        account_.error = error;
    }
    drop_connection();
    return std::nullopt;
}

Forwarder::Status Forwarder::conclude() {
    Http1Codec& codec = connection_->codec();
    const bool request_is_out = attempt_.request_ended && codec.output().empty();
    if (attempt_.is_tunnel && request_is_out && !attempt_.reply_ended) end_reply();
    // An upstream that said yes early and keeps the connection is still reading the upload.
    const bool wants_the_rest = attempt_.keep_alive && account_.status < 300 && !attempt_.request_refused &&
                                !request_is_out && !connection_->socket().peer_finished();
    if (!attempt_.reply_ended || wants_the_rest) {
        codec.rest();
        plan_.client->flush();
        return Status::working;
    }
    if (attempt_.keep_alive && request_is_out && !attempt_.request_refused) {
        if (std::exchange(attempt_.counts_as_busy, false)) --connection_->backend().in_flight;
        context_.upstreams.give_back(std::move(connection_));
    }
    return Status::complete;
}

SteadyTime Forwarder::due() const {
    const Timeouts& timeouts = plan_.server->timeouts;
    if (!attempt_.is_established) return attempt_.started_at + timeouts.connect;
    const bool upstream_is_behind = !connection_->codec().output().empty();
    if (account_.status == 0 && attempt_.request_ended && !upstream_is_behind) {
        return attempt_.progress_at + timeouts.upstream;
    }
    const bool is_resting_tunnel = attempt_.is_tunnel && !upstream_is_behind && !attempt_.client_is_behind;
    return attempt_.progress_at + (is_resting_tunnel ? std::max(timeouts.stall, tunnel_idle_time) : timeouts.stall);
}

Forwarder::Status Forwarder::expire() {
    if (!attempt_.is_established) {
        note_connect_failure("no answer within timeouts.connect");
        account_.error = {504, "no upstream took the connection in time"};
        return advance();
    }
    const bool awaits_upload = !attempt_.request_ended && connection_->codec().output().empty();
    if (awaits_upload || attempt_.client_is_behind) return give_up({408, "the request's body stalled"});
    return fail(UpstreamFailure::timeout, {504, "the upstream did not answer in time"});
}

Forwarder::Status Forwarder::fail(UpstreamFailure failure, HttpError error) {
    observer_.on_upstream_failure(failure);
    context_.logs.console.debug(fmt::format("{}: {}", connection_->backend().describe(), error.detail));
    if (!account_.latency) account_.latency = context_.loop.recent() - attempt_.started_at;
    return give_up(error);
}

Forwarder::Status Forwarder::give_up(HttpError error) {
    account_.error = error;
    return attempt_.reply_ended ? Status::complete : account_.status != 0 ? Status::abort : Status::failed;
}

void Forwarder::drop_connection() {
    if (attempt_.counts_as_busy) --connection_->backend().in_flight;
    connection_.reset();
    attempt_ = {};
}

}  // namespace headgate
