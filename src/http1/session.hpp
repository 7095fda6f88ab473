#pragma once

#include <memory>
#include <string>

#include "http1/codec.hpp"
#include "message/client_stream.hpp"
#include "net/client_connection.hpp"
#include "net/object_pool.hpp"

namespace headgate {

// Serves a client's HTTP/1 requests one after another. A connection has one only while something is under way:
// when it falls idle, the session goes back to the recycler and `home` is left empty.
class Http1Session final : ClientStream {
public:
    Http1Session(BufferPool& buffers, ObjectPool<Http1Session>& pool) : pool_{pool}, codec_{buffers} {}

    // `is_new`: the connection has had no request, so its header timeout is already running.
    void attach(ClientConnection& connection, Service& service, std::unique_ptr<Http1Session>& home, bool is_new);
    // Tells the handler, if there is one, that its client is gone.
    void detach();

    void on_ready();
    void on_deadline();
    [[nodiscard]] bool awaits_client() const { return current_.awaits_body || !connection_->socket().may_write(); }

private:
    enum class Stage { awaiting_head, serving, finished, wrapping_up, lingering };
    enum class Step { again, wait, idle };

    [[nodiscard]] const Request& request() const override { return request_; }
    void set_handler(RequestHandler& handler) override { handler_ = &handler; }
    void yield() override { connection_->socket().wake(); }
    [[nodiscard]] BodyPiece read_body() override;
    [[nodiscard]] const Fields* trailers() const override { return codec_.incoming_body().trailers(); }
    void send_interim(const ReplyHead& head) override;
    void begin_reply(const ReplyHead& head, Framing body) override;
    void write_body(std::string_view bytes) override { codec_.write_body(bytes); }
    void end_reply(const Fields* trailers) override { codec_.end_body(trailers); }
    void flush() override;
    [[nodiscard]] bool is_congested() override;
    [[nodiscard]] Socket* bare_socket() override;
    void finish() override;
    void abort() override;

    void run();
    Step await_head();
    Step serve(HttpError error);
    void watch_for_departure();
    Step wrap_up();
    Step discard_request_body();
    Step begin_closing();
    Step linger();
    Step close();
    void write_head(const ReplyHead& head);
    [[nodiscard]] bool speaks_1_0() const { return request_.version.back() == '0'; }

    ObjectPool<Http1Session>& pool_;
    ClientConnection* connection_ = nullptr;
    Service* service_ = nullptr;
    std::unique_ptr<Http1Session>* home_ = nullptr;
    RequestHandler* handler_ = nullptr;
    Http1Codec codec_;
    // The request's views point here, so that the input buffer is free to go.
    std::string head_text_;
    Request request_;
    Stage stage_ = Stage::awaiting_head;
    bool header_timeout_is_set_ = false;
    SteadyTime linger_until_;

    struct Progress {
        bool keep_alive = false;
        bool owes_continue = false;
        bool awaits_body = false;
        bool reply_begun = false;
        bool reply_ends_by_close = false;
        bool is_tunnel = false;
        bool saw_half_close = false;
        bool version_is_sent = false;
        bool stall_timeout_is_set = false;
        std::uint64_t discarded = 0;
    };
    Progress current_;
};

}  // namespace headgate
