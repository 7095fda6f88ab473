#include "proxy/filters.hpp"
#include "proxy/request_context.hpp"
#include "proxy/upstream_target.hpp"

namespace headgate {
namespace {

// Takes `strip_prefix` off the target, and puts the upstream's own path before it.
class TargetFilter final : public Filter {
public:
    using Filter::Filter;

private:
    Next on_request_head(LocalReply& reply) override {
        const ServerSettings& server = *request_.server();
        applies_ = server.changes_target();
        const HttpError error =
            applies_ ? strip_target(request_.head->target, server.strip_prefix, rest_) : HttpError{};
        if (!error) return Next::proceed;
        reply.start_problem(error.status, error.detail);
        return Next::answered;
    }

    void on_upstream_request(UpstreamRequest& upstream) override {
        if (!applies_) return;
        std::string& target = request_.worker.scratch.target;
        target.assign(request_.backend->url().path).append(rest_);
        if (!target.starts_with('/')) target.insert(0, 1, '/');
        upstream.target = target;
    }

    bool applies_ = false;
    std::string rest_;
};

}  // namespace

std::unique_ptr<Filter> make_target_filter(RequestContext& request) {
    return std::make_unique<TargetFilter>(request);
}

}  // namespace headgate
