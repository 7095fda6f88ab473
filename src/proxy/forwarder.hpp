#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "metrics/recorder.hpp"
#include "proxy/forwarded_head.hpp"
#include "proxy/request_body.hpp"
#include "proxy/worker_context.hpp"
#include "upstream/balancer.hpp"

namespace headgate {

class ForwardingObserver : public SocketObserver {
public:
    // The final head has come. Prepares the workshop's limit headers, which go out with it.
    virtual void on_reply_head(const ReplyHead& head) = 0;
    // Called only when the plan has `observes_body`.
    virtual void on_reply_body(std::string_view bytes) = 0;
    virtual void on_upstream_failure(UpstreamFailure failure) = 0;

protected:
    ~ForwardingObserver() = default;
};

// Takes an admitted request to an upstream, and its reply to the client. Both directions move at once, and neither
// is read faster than the other side takes it. It never finishes or cuts the client's stream: it says which is due.
class Forwarder {
public:
    struct Plan {
        ClientStream* client = nullptr;
        const ServerSettings* server = nullptr;
        Balancer* balancer = nullptr;
        std::uint64_t affinity = 0;
        ForwardingOptions options;
        bool observes_body = false;
    };
    enum class Status {
        working,
        // The whole reply is written.
        complete,
        // No reply was begun: answer with `error`.
        failed,
        abort,
    };
    struct Account {
        HttpError error;
        // Some of the request went out, so it may have run.
        bool reached_upstream = false;
        // Of the reply, once it has begun.
        unsigned status = 0;
        std::uint64_t body_bytes = 0;
        // From sending the request to the reply's head, or to the failure.
        std::optional<Duration> latency;
    };

    Forwarder(WorkerContext& context, RequestBody& body, ForwardingObserver& observer)
        : context_{context}, body_{body}, observer_{observer}, splice_{context.pipes} {}

    [[nodiscard]] Status start(const Plan& plan);
    // After any event on either side.
    [[nodiscard]] Status advance();
    void read_ahead() {
        if (attempt_.is_established && account_.status == 0) connection_->codec().read_ahead();
    }
    // While `working`: when to call `expire`.
    [[nodiscard]] SteadyTime due() const;
    [[nodiscard]] Status expire();
    // Closes what is still open, and forgets the request.
    void reset();

    [[nodiscard]] const Account& account() const { return account_; }

private:
    // What one stage of the work comes to; nothing when the next stage may go on.
    using Stop = std::optional<Status>;

    // In forwarder.cpp: choosing a connection, and trying again.
    Stop connect();
    Stop open_connection();
    void begin_request();
    void note_connect_failure(const std::string& cause);
    Stop lose_connection();
    Status fail(UpstreamFailure failure, HttpError error);
    Status give_up(HttpError error);
    Status conclude();
    void drop_connection();

    // In forwarder_pump.cpp: moving the bytes.
    Stop pump_request();
    Stop pump_reply();
    Stop take_reply_head(std::string_view text);
    Stop copy_reply_body(bool& must_wait);
    Stop splice_reply_body(Socket& client, bool& must_wait);
    [[nodiscard]] Socket* socket_to_splice_to();
    void end_reply();
    bool spend_budget(std::size_t bytes);

    WorkerContext& context_;
    RequestBody& body_;
    ForwardingObserver& observer_;
    Plan plan_;
    Account account_;
    std::unique_ptr<UpstreamConnection> connection_;
    std::vector<const Backend*> tried_;
    bool was_resent_ = false;
    Splice splice_;
    std::size_t budget_ = 0;

    // One try on one connection.
    struct Attempt {
        bool is_reused = false;
        bool is_established = false;
        bool counts_as_busy = false;
        bool request_ended = false;
        // The upstream will take no more of the request.
        bool request_refused = false;
        bool heard_anything = false;
        bool reply_ended = false;
        bool keep_alive = false;
        bool is_tunnel = false;
        bool client_is_behind = false;
        std::uint64_t sent_before = 0;
        SteadyTime started_at;
        SteadyTime progress_at;
    };
    Attempt attempt_;
};

}  // namespace headgate
