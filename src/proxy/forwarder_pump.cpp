#include "http1/head_parser.hpp"
#include "proxy/forwarder.hpp"

namespace headgate {
namespace {

// How much one request moves in each direction before the others have their turn.
constexpr std::size_t bytes_per_turn = std::size_t{2} << 20;
// Tiny chunks are work too.
constexpr std::size_t least_cost_of_a_piece = 512;
constexpr std::uint64_t worth_splicing = std::uint64_t{32} * 1024;
constexpr HttpError reply_is_not_http{502, "the upstream's reply is not valid HTTP"};
constexpr HttpError reply_broke_off{502, "the upstream's reply broke off"};

}  // namespace

bool Forwarder::spend_budget(std::size_t bytes) {
    budget_ -= std::min(budget_, std::max(bytes, least_cost_of_a_piece));
    if (budget_ == 0) plan_.client->yield();
    return budget_ > 0;
}

Forwarder::Stop Forwarder::pump_request() {
    if (attempt_.request_refused) return std::nullopt;
    Http1Codec& codec = connection_->codec();
    const std::uint64_t sent_earlier = codec.bytes_sent();
    budget_ = bytes_per_turn;
    while (!attempt_.request_ended && !codec.is_congested()) {
        const BodyPiece piece = body_.next();
        if (piece.next == BodyPiece::Next::broken) {
            account_.reached_upstream |= codec.bytes_sent() != attempt_.sent_before;
            return give_up(body_.error());
        }
        codec.write_body(piece.bytes);
        attempt_.request_ended = piece.next == BodyPiece::Next::end;
        if (attempt_.request_ended) codec.end_body(plan_.client->trailers());
        if (piece.next != BodyPiece::Next::more || !spend_budget(piece.bytes.size())) break;
    }
    // An upstream that stopped reading may have said why, so its reply is still awaited.
    if (codec.flush() == Io::failed) {
        attempt_.request_refused = attempt_.request_ended = true;
        codec.output().clear();
    }
    if (codec.bytes_sent() != sent_earlier) {
        account_.reached_upstream = true;
        attempt_.progress_at = context_.loop.recent();
    }
    return std::nullopt;
}

Forwarder::Stop Forwarder::pump_reply() {
    Http1Codec& codec = connection_->codec();
    budget_ = bytes_per_turn;
    for (bool must_wait = false; !must_wait && !attempt_.reply_ended;) {
        attempt_.client_is_behind = plan_.client->is_congested();
        if (attempt_.client_is_behind) break;
        if (account_.status != 0) {
            Socket* direct = socket_to_splice_to();
            const Stop stop = direct != nullptr ? splice_reply_body(*direct, must_wait) : copy_reply_body(must_wait);
            if (stop) return stop;
            continue;
        }
        const HeadText head = codec.read_head(max_reply_head);
        attempt_.heard_anything |= !head.text.empty();
        switch (head.status) {
            case HeadText::Status::complete:
                if (const Stop stop = take_reply_head(head.text)) return stop;
                [[fallthrough]];
            case HeadText::Status::more: must_wait = !spend_budget(head.text.size()); break;
            case HeadText::Status::wait: must_wait = true; break;
            case HeadText::Status::closed: return lose_connection();
            case HeadText::Status::too_large:
            case HeadText::Status::malformed: return fail(UpstreamFailure::broken, reply_is_not_http);
        }
    }
    return std::nullopt;
}

Forwarder::Stop Forwarder::take_reply_head(std::string_view text) {
    const Request& request = plan_.client->request();
    ReplyHead& head = context_.received_head;
    std::optional<ReplyShape> shape = parse_reply_head(text, request.head.method == "HEAD", head, context_.text);
    if (!shape || (head.status == 101 && !request.wants_upgrade))
        return fail(UpstreamFailure::broken, reply_is_not_http);
    // The gateway answers Expect itself, and a client gets only one 100.
    if (head.status == 100) return std::nullopt;
    if (head.status > 101 && head.status < 200) {
        context_.limit_headers.clear();
        pass_reply_head(head, shape->body, context_.limit_headers, context_.passed_head);
        plan_.client->send_interim(context_.passed_head);
        return std::nullopt;
    }
    if (head.status == 101) {
        shape = {{Framing::Kind::until_close}, false};
        attempt_.is_tunnel = true;
        attempt_.request_ended = false;
        body_.become_tunnel();
        plan_.client->yield();
    }
    attempt_.keep_alive = shape->keep_alive;
    attempt_.progress_at = context_.loop.recent();
    account_.status = head.status;
    account_.latency = attempt_.progress_at - attempt_.started_at;
    connection_->codec().incoming_body().start(shape->body);

    observer_.on_reply_head(head);
    pass_reply_head(head, shape->body, context_.limit_headers, context_.passed_head);
    plan_.client->begin_reply(context_.passed_head, shape->body);
    if (shape->body.is_empty()) end_reply();
    return std::nullopt;
}

Forwarder::Stop Forwarder::copy_reply_body(bool& must_wait) {
    const BodyPiece piece = connection_->codec().read_body();
    if (!piece.bytes.empty()) {
        if (plan_.observes_body) observer_.on_reply_body(piece.bytes);
        plan_.client->write_body(piece.bytes);
        account_.body_bytes += piece.bytes.size();
        attempt_.progress_at = context_.loop.recent();
    }
    switch (piece.next) {
        case BodyPiece::Next::more: must_wait = !spend_budget(piece.bytes.size()); break;
        case BodyPiece::Next::wait: must_wait = true; break;
        case BodyPiece::Next::end: end_reply(); break;
        case BodyPiece::Next::broken: return fail(UpstreamFailure::broken, reply_broke_off);
    }
    return std::nullopt;
}

Socket* Forwarder::socket_to_splice_to() {
    Http1Codec& codec = connection_->codec();
    const bool is_worthwhile = codec.incoming_body().sized_remainder() >= worth_splicing && !codec.has_input() &&
                               !plan_.observes_body && !connection_->socket().is_tls();
    return is_worthwhile || splice_.holds_bytes() ? plan_.client->bare_socket() : nullptr;
}

Forwarder::Stop Forwarder::splice_reply_body(Socket& client, bool& must_wait) {
    BodyDecoder& body = connection_->codec().incoming_body();
    const Splice::Step step = splice_.step(connection_->socket(), client, body.sized_remainder());
    if (step.taken > 0) body.skip(step.taken);
    if (step.delivered > 0) attempt_.progress_at = context_.loop.recent();
    account_.body_bytes += step.delivered;
    attempt_.client_is_behind = !client.may_write();
    switch (step.status) {
        case Splice::Status::moved: must_wait = !spend_budget(step.delivered); break;
        case Splice::Status::waiting: must_wait = true; break;
        case Splice::Status::no_pipe: return copy_reply_body(must_wait);
        case Splice::Status::source_ended: return fail(UpstreamFailure::broken, reply_broke_off);
        case Splice::Status::sink_failed: return Status::abort;
    }
    if (body.has_ended() && !splice_.holds_bytes()) end_reply();
    return std::nullopt;
}

void Forwarder::end_reply() {
    attempt_.reply_ended = true;
    plan_.client->end_reply(connection_->codec().incoming_body().trailers());
}

}  // namespace headgate
