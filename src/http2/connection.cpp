#include "http2/connection.hpp"

#include <algorithm>
#include <array>

#include "net/connection_set.hpp"

namespace headgate {
namespace {

constexpr std::size_t frames_per_read = std::size_t{64} * 1024;
constexpr std::size_t frames_per_write = std::size_t{64} * 1024;
constexpr std::size_t frames_per_turn = std::size_t{1} << 20;
// Streams' own windows bound the memory; this one only bounds what is on the way.
constexpr std::int32_t connection_window = 4 << 20;
constexpr std::size_t max_reply_block = std::size_t{1} << 20;
constexpr Duration goodbye_linger = std::chrono::seconds{2};

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
    return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

struct Http2Callbacks {
    static Http2Connection& self(void* data) { return *static_cast<Http2Connection*>(data); }
    static Http2Stream* find(nghttp2_session* session, std::int32_t id) {
        return static_cast<Http2Stream*>(nghttp2_session_get_stream_user_data(session, id));
    }

    static int begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
        if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) self(data).open_stream(frame->hd.stream_id);
        return 0;
    }
    static int header(nghttp2_session* session, const nghttp2_frame* frame, const std::uint8_t* name,
                      std::size_t name_size, const std::uint8_t* value, std::size_t value_size, std::uint8_t /*flags*/,
                      void* /*data*/) {
        Http2Stream* stream = find(session, frame->hd.stream_id);
        const bool bearable =
            stream == nullptr || stream->receive_field(as_text(name, name_size), as_text(value, value_size));
        return bearable ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    static int frame_received(nghttp2_session* session, const nghttp2_frame* frame, void* /*data*/) {
        if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
        Http2Stream* stream = find(session, frame->hd.stream_id);
        if (stream == nullptr) return 0;
        const bool ends_stream = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
        if (frame->hd.type == NGHTTP2_HEADERS) stream->receive_end_of_block(ends_stream);
        if (ends_stream) stream->receive_end_of_stream();
        return 0;
    }
    static int data_received(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                             const std::uint8_t* bytes, std::size_t size, void* /*data*/) {
        nghttp2_session_consume_connection(session, size);
        if (Http2Stream* stream = find(session, id)) stream->receive_data(as_text(bytes, size));
        return 0;
    }
    static int stream_closed(nghttp2_session* session, std::int32_t id, std::uint32_t error, void* data) {
        if (Http2Stream* stream = find(session, id)) self(data).close_stream(*stream, error);
        return 0;
    }

    static nghttp2_session* new_session(Http2Connection& connection) {
        nghttp2_session_callbacks* callbacks = nullptr;
        nghttp2_option* options = nullptr;
        nghttp2_session* session = nullptr;
        if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
            nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, begin_headers);
            nghttp2_session_callbacks_set_on_header_callback(callbacks, header);
            nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, frame_received);
            nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, data_received);
            nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, stream_closed);
            // A window opens only as the upstream takes the bytes: that is the backpressure.
            nghttp2_option_set_no_auto_window_update(options, 1);
            nghttp2_option_set_no_closed_streams(options, 1);
            nghttp2_option_set_max_send_header_block_length(options, max_reply_block);
            nghttp2_session_server_new2(&session, callbacks, &connection, options);
        }
        nghttp2_option_del(options);
        nghttp2_session_callbacks_del(callbacks);
        if (session == nullptr) throw std::bad_alloc{};
        return session;
    }
};

Http2Connection::Http2Connection(ClientConnection& client, Service& service, ObjectPool<Http2Stream>& pool)
    : client_{client},
      service_{service},
      pool_{pool},
      output_{client.set().loop().buffers()},
      session_{Http2Callbacks::new_session(*this), nghttp2_session_del} {
    const std::array<nghttp2_settings_entry, 2> settings{{{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams},
                                                          {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window}}};
    nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, 0, connection_window);
}

Http2Connection::~Http2Connection() {
    while (!streams_.empty()) release(*streams_.back());
}

void Http2Connection::on_ready() {
    if (awaiting_ == Awaiting::end_of_input) return linger();
    const std::uint64_t sent_before = bytes_sent_;
    will_send_ = true;
    // A client that does not read is not read from, so that it cannot pile up answers.
    if (client_.socket().may_write()) receive();
    attend();
    const Io output = client_.is_closed() ? Io::failed : send();
    if (output == Io::failed) return client_.close();
    // Mostly streams that sending has closed; releasing them now saves a turn.
    attend();
    will_send_ = false;
    output_.rest();
    const bool has_more = client_.socket().may_read() || nghttp2_session_want_write(session()) != 0;
    if (!needing_attention_.empty() || (output == Io::done && has_more)) send_soon();
    await(output, bytes_sent_ != sent_before);
}

void Http2Connection::receive() {
    if (!client_.socket().may_read()) return;
    Buffer input{client_.set().loop().buffers()};
    const std::span<char> space = input.space(frames_per_read);
    const Transfer got = client_.socket().read(space);
    if (got.status == Io::blocked) return;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(space.data());
    if (got.status != Io::done || nghttp2_session_mem_recv(session(), bytes, got.bytes) < 0) client_.close();
}

void Http2Connection::attend() {
    attended_.swap(needing_attention_);
    for (Http2Stream* stream : attended_) {
        stream->awaits_attention = false;
        if (!client_.is_closed() && !stream->attend()) release(*stream);
    }
    attended_.clear();
}

Io Http2Connection::send() {
    for (const std::uint64_t enough = bytes_sent_ + frames_per_turn; bytes_sent_ < enough || !output_.empty();) {
        while (output_.size() < frames_per_write && bytes_sent_ < enough) {
            const std::uint8_t* frame = nullptr;
            const ssize_t size = nghttp2_session_mem_send(session(), &frame);
            if (size < 0) return Io::failed;
            if (size == 0) break;
            output_.append(as_text(frame, static_cast<std::size_t>(size)));
        }
        if (output_.empty()) break;
        while (!output_.empty()) {
            const Transfer sent = client_.socket().write(output_.view());
            if (sent.status != Io::done) return sent.status;
            output_.consume(sent.bytes);
            bytes_sent_ += sent.bytes;
        }
    }
    return Io::done;
}

void Http2Connection::await(Io output, bool has_sent) {
    client_.set_busy(!streams_.empty());
    if (output == Io::blocked) {
        const bool was_blocked = std::exchange(awaiting_, Awaiting::room_to_write) == Awaiting::room_to_write;
        if (!was_blocked || has_sent) client_.set_timeout(client_.set().timeouts().stall);
    } else if (nghttp2_session_want_read(session()) == 0 && nghttp2_session_want_write(session()) == 0) {
        // Closing with a window update unread would send a reset, which can destroy the last replies.
        awaiting_ = Awaiting::end_of_input;
        client_.socket().finish_writing();
        client_.set_timeout(goodbye_linger);
        linger();
    } else if (!streams_.empty()) {
        awaiting_ = Awaiting::streams;
        client_.cancel_timeout();
    } else if (awaiting_ != Awaiting::first_request && awaiting_ != Awaiting::next_request) {
        awaiting_ = Awaiting::next_request;
        client_.set_idle_timeout();
    }
}

void Http2Connection::linger() {
    Buffer input{client_.set().loop().buffers()};
    const Io status = client_.socket().read(input.space(frames_per_read)).status;
    if (status == Io::done) return client_.socket().wake();
    if (status != Io::blocked) client_.close();
}

void Http2Connection::on_deadline() {
    if (awaiting_ == Awaiting::room_to_write || awaiting_ == Awaiting::end_of_input) return client_.close();
    say_goodbye(NGHTTP2_NO_ERROR);
}

void Http2Connection::on_drain() {
    say_goodbye(NGHTTP2_NO_ERROR);
}

bool Http2Connection::awaits_client() const {
    return std::all_of(streams_.begin(), streams_.end(), [](const auto& stream) { return stream->awaits_client(); });
}

void Http2Connection::say_goodbye(std::uint32_t error) {
    if (error == NGHTTP2_NO_ERROR) {
        const std::int32_t last = nghttp2_session_get_last_proc_stream_id(session());
        nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE, last, error, nullptr, 0);
    } else {
        nghttp2_session_terminate_session(session(), error);
    }
    send_soon();
}

void Http2Connection::attend_soon(Http2Stream& stream) {
    if (!std::exchange(stream.awaits_attention, true)) needing_attention_.push_back(&stream);
    send_soon();
}

void Http2Connection::send_soon() {
    if (!will_send_) client_.socket().wake();
}

void Http2Connection::open_stream(std::int32_t id) {
    Http2Stream& stream = *streams_.emplace_back(pool_.take(client_.set().loop().deadlines()));
    stream.position = streams_.size() - 1;
    stream.open(*this, id);
    nghttp2_session_set_stream_user_data(session(), id, &stream);
    awaiting_ = Awaiting::streams;
    client_.set_busy(true);
}

void Http2Connection::close_stream(Http2Stream& stream, std::uint32_t error) {
    if (stream.has_replied()) {
        resets_ahead_ -= resets_ahead_ > 0 ? 1 : 0;
    } else if (++resets_ahead_ == max_resets_ahead) {
        say_goodbye(NGHTTP2_ENHANCE_YOUR_CALM);
    }
    stream.receive_close(error == NGHTTP2_NO_ERROR);
}

void Http2Connection::release(Http2Stream& stream) {
    stream.release();
    const std::size_t position = stream.position;
    streams_.back()->position = position;
    streams_[position].swap(streams_.back());
    pool_.give_back(std::move(streams_.back()));
    streams_.pop_back();
}

}  // namespace headgate
