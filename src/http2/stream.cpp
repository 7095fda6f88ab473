#include "http2/stream.hpp"

#include <algorithm>

#include "http2/connection.hpp"
#include "message/digits.hpp"
#include "message/validity.hpp"
#include "net/connection_set.hpp"

namespace headgate {
namespace {

constexpr std::size_t stream_congestion_mark = std::size_t{32} * 1024;
constexpr std::size_t most_kept_capacity = std::size_t{16} * 1024;

void empty_for_reuse(std::string& text) {
    text.clear();
    if (text.capacity() > most_kept_capacity) text.shrink_to_fit();
}

}  // namespace

void Http2Stream::open(Http2Connection& connection, std::int32_t id) {
    connection_ = &connection;
    id_ = id;
    state_ = {};
    awaits_attention = false;
    request_.peer = connection.client().peer();
    request_.secure = true;
    ConnectionSet& set = connection.client().set();
    deadline_.set(set.loop().recent() + set.timeouts().header);
}

void Http2Stream::release() {
    if (handler_ != nullptr) std::exchange(handler_, nullptr)->on_client_gone();
    deadline_.cancel();
    head_.clear();
    trailer_block_.clear();
    trailers_.clear();
    reply_trailers_.clear();
    for (std::string* text : {&received_, &lent_, &unsent_}) empty_for_reuse(*text);
}

nghttp2_session* Http2Stream::session() const {
    return connection_->session();
}

bool Http2Stream::receive_field(std::string_view name, std::string_view value) {
    const std::size_t most = connection_->client().set().max_header();
    ReceivedHead& block = state_.head_complete ? trailer_block_ : head_;
    block.add(name, value, state_.head_complete ? max_trailer_bytes : most);
    return block.size() <= 4 * std::max(most, max_trailer_bytes);
}

void Http2Stream::receive_end_of_block(bool ends_stream) {
    if (std::exchange(state_.head_complete, true)) {
        state_.request_broken = !trailer_block_.describe_trailers(trailers_);
        return;
    }
    deadline_.cancel();
    head_.describe(request_, !ends_stream);
    state_.owes_continue = !ends_stream && request_.head.fields.has(FieldId::expect);
    yield();
}

void Http2Stream::receive_data(std::string_view bytes) {
    if (state_.finished) return discard(bytes.size());
    received_ += bytes;
    yield();
}

void Http2Stream::receive_end_of_stream() {
    state_.request_ended = true;
    yield();
}

void Http2Stream::receive_close(bool cleanly) {
    state_.closed = true;
    state_.closed_cleanly = cleanly && state_.request_ended && state_.reply_ended;
    yield();
}

bool Http2Stream::attend() {
    // After a clean close, the handler may still be passing the last of the request on.
    if (state_.closed && (handler_ == nullptr || !state_.closed_cleanly)) return false;
    if (handler_ != nullptr) {
        handler_->on_progress();
    } else if (state_.head_complete && !std::exchange(state_.served, true)) {
        // Not every upstream takes chunks, and a short body is usually all here by now.
        if (request_.body.kind == Framing::Kind::chunked && state_.request_ended && trailers_.empty()) {
            request_.body = Framing::of_length(received_.size());
        }
        connection_->service().serve(*this);
    }
    return true;
}

void Http2Stream::yield() {
    connection_->attend_soon(*this);
}

BodyPiece Http2Stream::read_body() {
    if (std::exchange(state_.owes_continue, false) && !state_.reply_begun) send_interim({.status = 100});
    if (state_.request_broken) return {{}, BodyPiece::Next::broken};
    lent_.clear();
    lent_.swap(received_);
    if (state_.request_ended) return {lent_, BodyPiece::Next::end};
    if (lent_.empty()) return {{}, BodyPiece::Next::wait};
    nghttp2_session_consume_stream(session(), id_, lent_.size());
    flush();
    return {lent_, BodyPiece::Next::more};
}

void Http2Stream::list_field(std::string_view name, std::string_view value) {
    // nghttp2 copies both, and puts the name in lower case.
    const auto bytes = [](std::string_view text) {
        return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
    };
    listed_.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
}

void Http2Stream::list_head(const ReplyHead& head, std::string_view status) {
    listed_.clear();
    list_field(":status", status);
    for (const Field& field : head.fields) list_field(field.name, field.value);
}

void Http2Stream::send_interim(const ReplyHead& head) {
    const Digits status{head.status};
    list_head(head, status);
    nghttp2_submit_headers(session(), NGHTTP2_FLAG_NONE, id_, nullptr, listed_.data(), listed_.size(), nullptr);
    flush();
}

void Http2Stream::begin_reply(const ReplyHead& head, Framing body) {
    state_.reply_begun = true;
    const Digits status{head.status};
    const Digits length{body.length};
    list_head(head, status);
    if (body.kind == Framing::Kind::sized) list_field("content-length", length);
    const nghttp2_data_provider provider{{.ptr = this}, supply_data};
    nghttp2_submit_response(session(), id_, listed_.data(), listed_.size(), body.is_empty() ? nullptr : &provider);
}

void Http2Stream::write_body(std::string_view bytes) {
    unsent_.erase(0, std::exchange(state_.supplied, 0));
    unsent_ += bytes;
    resume();
}

void Http2Stream::end_reply(const Fields* trailers) {
    state_.reply_ended = true;
    if (trailers != nullptr) {
        for (const Field& field : *trailers) reply_trailers_.emplace_back(field.name, field.value);
    }
    resume();
}

void Http2Stream::resume() {
    if (std::exchange(state_.deferred, false)) nghttp2_session_resume_data(session(), id_);
}

// The connection sends at the end of the loop's turn, so that several streams share one TLS record.
void Http2Stream::flush() {
    connection_->send_soon();
}

bool Http2Stream::is_congested() {
    state_.congested = unsent_.size() - state_.supplied >= stream_congestion_mark;
    return state_.congested;
}

ssize_t Http2Stream::supply_data(nghttp2_session* /*session*/, std::int32_t /*id*/, std::uint8_t* into,
                                 std::size_t room, std::uint32_t* flags, nghttp2_data_source* source,
                                 void* /*connection*/) {
    return static_cast<Http2Stream*>(source->ptr)->supply(reinterpret_cast<char*>(into), room, *flags);
}

ssize_t Http2Stream::supply(char* into, std::size_t room, std::uint32_t& flags) {
    const std::size_t count = unsent_.copy(into, room, state_.supplied);
    state_.supplied += count;
    if (state_.finished) watch_for_stall();
    if (state_.congested && !is_congested()) yield();
    if (state_.supplied == unsent_.size() && state_.reply_ended) {
        flags |= NGHTTP2_DATA_FLAG_EOF | (reply_trailers_.empty() ? 0 : NGHTTP2_DATA_FLAG_NO_END_STREAM);
        if (!reply_trailers_.empty()) submit_trailers();
    } else if (count == 0) {
        state_.deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    return static_cast<ssize_t>(count);
}

void Http2Stream::submit_trailers() {
    listed_.clear();
    for (const auto& [name, value] : reply_trailers_) list_field(name, value);
    nghttp2_submit_trailer(session(), id_, listed_.data(), listed_.size());
}

void Http2Stream::finish() {
    handler_ = nullptr;
    state_.finished = true;
    watch_for_stall();
    if (!state_.request_ended) discard(received_.size());
    if (state_.closed) yield();
    flush();
}

// Some clients read no reply until they have sent everything; past the limit, the stream stalls and is reset.
void Http2Stream::discard(std::size_t bytes) {
    state_.discarded += bytes;
    if (state_.discarded <= max_discarded_body) {
        nghttp2_session_consume_stream(session(), id_, bytes);
    } else if (state_.supplied == unsent_.size()) {
        deadline_.set(connection_->client().set().loop().recent());
    }
}

void Http2Stream::abort() {
    handler_ = nullptr;
    state_.finished = true;
    if (state_.closed) return yield();
    const bool reply_is_out = state_.reply_ended && nghttp2_session_get_stream_local_close(session(), id_) == 1;
    nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id_,
                              reply_is_out ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
    flush();
}

void Http2Stream::watch_for_stall() {
    ConnectionSet& set = connection_->client().set();
    deadline_.set(set.loop().recent() + set.timeouts().stall);
}

void Http2Stream::on_deadline() {
    // Nothing else can come on a connection that is inside a header block.
    if (!state_.head_complete) return connection_->client().close();
    abort();
}

}  // namespace headgate
