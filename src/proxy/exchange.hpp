#pragma once

#include <memory>
#include <optional>

#include "net/object_pool.hpp"
#include "proxy/config_snapshot.hpp"
#include "proxy/forwarder.hpp"
#include "rules/reply_meter.hpp"

namespace headgate {

// The life of one request: judged, decided, perhaps held back, then answered or forwarded, and accounted for.
// It owns itself from `start` until it has returned to the recycler.
class Exchange final : RequestHandler, ForwardingObserver, DeadlineObserver {
public:
    Exchange(WorkerContext& context, ObjectPool<Exchange>& pool);

    void start(ClientStream& client, ListenMode mode, std::shared_ptr<ConfigSnapshot> snapshot);

private:
    enum class Stage { judging, collecting_body, awaiting_verdict, delayed, forwarding };
    enum class Ending { finish, abort, client_gone };

    void on_progress() override;
    void on_client_gone() override;
    void on_ready() override { follow(forwarder_.advance()); }
    void read_ahead() override { forwarder_.read_ahead(); }
    void on_deadline() override;
    void on_reply_head(const ReplyHead& head) override;
    void on_reply_body(std::string_view bytes) override { meter_->on_body(bytes); }
    void on_upstream_failure(UpstreamFailure failure) override;

    void warn_of_untrusted_proxy();
    void evaluate(std::optional<std::string_view> body);
    void collect_body();
    void leave_out_slots();
    void on_verdict(Instant now);
    void proceed();
    void follow(Forwarder::Status status);

    void answer_problem(HttpError error);
    void send_local_reply(bool with_limit_headers);
    void end(Ending ending, unsigned status, std::uint64_t bytes);
    void settle(Instant now);

    // In exchange_log.cpp.
    void log(unsigned status, std::uint64_t bytes, Instant now);
    [[nodiscard]] bool is_worth_showing() const;
    std::string_view request_id();

    [[nodiscard]] const Settings& settings() const { return snapshot_->config->settings; }
    [[nodiscard]] bool has_access_log() const { return settings().log.access != AccessLogTarget::off; }
    [[nodiscard]] Decision decision() const {
        return {*snapshot_->config->limits, evaluation_.charges, admission_.verdict, current_.decided_at};
    }

    WorkerContext& context_;
    ObjectPool<Exchange>& pool_;
    std::shared_ptr<ConfigSnapshot> snapshot_;

    struct Current {
        ClientStream* client = nullptr;
        // The client's own, or the one that it describes.
        const RequestHead* head = nullptr;
        ListenMode mode = ListenMode::proxy;
        Stage stage = Stage::judging;
        bool is_judged = false;
        bool is_decided = false;
        SteadyTime arrived_at;
        Instant decided_at;
        std::string_view request_id;
    };
    Current current_;
    Deadline deadline_;
    Evaluation evaluation_;
    Admission admission_;
    RequestBody body_;
    Forwarder forwarder_;
    std::optional<ReplyMeter> meter_;
    RequestHead described_;
    RequestIds::Text request_id_text_;
};

}  // namespace headgate
