#pragma once

#include <nghttp2/nghttp2.h>

#include <string>
#include <vector>

#include "http2/received_head.hpp"
#include "net/deadline.hpp"

namespace headgate {

class Http2Connection;

// One request on an HTTP/2 connection. The `receive_` calls come from inside nghttp2 and only take note;
// `attend` acts on it afterwards, so that nghttp2 is never entered twice.
class Http2Stream final : ClientStream, DeadlineObserver {
public:
    explicit Http2Stream(Deadlines& deadlines) : deadline_{deadlines, *this} {}

    void open(Http2Connection& connection, std::int32_t id);
    // False when the block is so large that the connection should end.
    [[nodiscard]] bool receive_field(std::string_view name, std::string_view value);
    void receive_end_of_block(bool ends_stream);
    void receive_data(std::string_view bytes);
    void receive_end_of_stream();
    void receive_close(bool cleanly);

    // Returns false when the stream is over, and must be released.
    [[nodiscard]] bool attend();
    // Tells the handler, if there is one, that its client is gone.
    void release();
    [[nodiscard]] bool has_replied() const { return state_.reply_ended; }
    [[nodiscard]] bool awaits_client() const {
        return state_.supplied < unsent_.size() ||
               (!state_.request_ended && received_.empty() && !state_.reply_begun) || state_.finished;
    }

    // The connection's own.
    std::size_t position = 0;
    bool awaits_attention = false;

private:
    [[nodiscard]] const Request& request() const override { return request_; }
    void set_handler(RequestHandler& handler) override { handler_ = &handler; }
    void yield() override;
    [[nodiscard]] BodyPiece read_body() override;
    [[nodiscard]] const Fields* trailers() const override { return trailers_.empty() ? nullptr : &trailers_; }
    void send_interim(const ReplyHead& head) override;
    void begin_reply(const ReplyHead& head, Framing body) override;
    void write_body(std::string_view bytes) override;
    void end_reply(const Fields* trailers) override;
    void flush() override;
    [[nodiscard]] bool is_congested() override;
    [[nodiscard]] Socket* bare_socket() override { return nullptr; }
    void finish() override;
    void abort() override;

    void on_deadline() override;
    static ssize_t supply_data(nghttp2_session* session, std::int32_t id, std::uint8_t* into, std::size_t room,
                               std::uint32_t* flags, nghttp2_data_source* source, void* connection);
    ssize_t supply(char* into, std::size_t room, std::uint32_t& flags);
    void submit_trailers();
    void list_head(const ReplyHead& head, std::string_view status);
    void list_field(std::string_view name, std::string_view value);
    void resume();
    void discard(std::size_t bytes);
    void watch_for_stall();
    [[nodiscard]] nghttp2_session* session() const;

    Http2Connection* connection_ = nullptr;
    std::int32_t id_ = 0;
    RequestHandler* handler_ = nullptr;
    Deadline deadline_;
    ReceivedHead head_;
    ReceivedHead trailer_block_;
    Request request_;
    Fields trailers_;
    // At most a window of the request's body, and the part of it last handed out.
    std::string received_;
    std::string lent_;
    // The reply's body, from `supplied` on, waits for the client's window.
    std::string unsent_;
    std::vector<std::pair<std::string, std::string>> reply_trailers_;
    std::vector<nghttp2_nv> listed_;

    struct State {
        bool head_complete = false;
        bool served = false;
        bool request_ended = false;
        bool request_broken = false;
        bool owes_continue = false;
        bool reply_begun = false;
        bool reply_ended = false;
        bool deferred = false;
        bool congested = false;
        bool finished = false;
        bool closed = false;
        bool closed_cleanly = false;
        std::size_t supplied = 0;
        std::uint64_t discarded = 0;
    };
    State state_;
};

}  // namespace headgate
