#include "proxy/filters.hpp"
#include "proxy/request_context.hpp"

namespace headgate {
namespace {

// Shows the reply to a ReplyMeter, for the limits that have `count` or `settle`.
class MeteringFilter final : public Filter, BodyStage {
public:
    using Filter::Filter;

private:
    void on_upstream_request(UpstreamRequest& upstream) override {
        const Evaluation& evaluation = request_.evaluation();
        if (evaluation.meters_reply && !meter_) {
            meter_.emplace(*request_.snapshot->limiter.config().rules, request_.limits.evaluation,
                           request_.limits.ticket());
        }
        if (!evaluation.reads_reply_body) return;
        upstream.fields.erase("Accept-Encoding");
        upstream.fields.add("Accept-Encoding", "identity", FieldId::accept_encoding);
    }

    void on_response_head(ReplyHead& head, Framing& /*body*/) override {
        if (!meter_) return;
        meter_->on_head(head, request_.worker.loop.recent_instant());
        if (request_.evaluation().reads_reply_body) request_.response_body.add(*this);
    }

    BodyPiece read_body() override {
        const BodyPiece piece = source().read_body();
        if (!piece.bytes.empty()) meter_->on_body(piece.bytes);
        return piece;
    }

    void on_done(const RequestEnd& end) override {
        if (meter_ && request_.upstream.was_reached) {
            if (!request_.evaluation().reads_reply_body) meter_->on_body_size(request_.upstream.body_bytes);
            meter_->on_request_size(request_.body.bytes_read());
            meter_->on_end(end.now, end.how);
        }
        meter_.reset();
    }

    std::optional<ReplyMeter> meter_;
};

}  // namespace

std::unique_ptr<Filter> make_metering_filter(RequestContext& request) {
    return std::make_unique<MeteringFilter>(request);
}

}  // namespace headgate
