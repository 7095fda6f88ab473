#include "upstream/health_probe.hpp"

#include <fmt/format.h>

namespace headgate {

HealthProbe::HealthProbe(UpstreamPool& pool, std::shared_ptr<Backend> backend, const ServerSettings& server, Log& log)
    : pool_{pool},
      backend_{std::move(backend)},
      log_{log},
      check_{*server.health},
      host_{server.host_policy == HostPolicy::fixed ? server.fixed_host : backend_->authority()},
      protocol_{server.protocol},
      next_check_{pool.loop().deadlines(), *this} {
    next_check_.set(pool.loop().tick().steady);
}

void HealthProbe::on_deadline() {
    if (stream_) conclude("no answer before the next check");
    next_check_.set(pool_.loop().recent() + check_.every);
    asked_ = false;
    stream_ = pool_.open(backend_, {.protocol = protocol_, .must_be_fresh = true}, *this);
    if (stream_) on_ready();
}

void HealthProbe::on_ready() {
    if (!asked_) {
        const Io status = stream_->establish();
        if (status == Io::blocked) return;
        if (status != Io::done) return conclude(status == Io::failed ? stream_->failure() : "it takes no request");
        UpstreamRequest request{{.method = "GET", .target = check_.path, .host = host_}};
        request.fields.add("User-Agent", "headgate-health");
        stream_->write_head(request);
        stream_->end_request(nullptr);
        asked_ = true;
    }
    // A connection that broke shows in the reply.
    static_cast<void>(stream_->flush());
    read_reply();
}

void HealthProbe::read_reply() {
    ReplyHead head;
    const HeadResult::Status status = stream_->read_head(head).status;
    if (status == HeadResult::Status::wait) return;
    if (status == HeadResult::Status::more) return stream_->yield();
    if (status != HeadResult::Status::complete) return conclude("no HTTP reply");
    if (head.status < 200) return stream_->yield();
    conclude(head.status < 400 ? "" : fmt::format("status {}", head.status));
}

void HealthProbe::conclude(const std::string& problem) {
    stream_.reset();
    if (problem.empty()) {
        failures_ = 0;
        backend_->note_connected();
        if (backend_->set_healthy(true)) log_.info(fmt::format("upstream {} is healthy again", backend_->describe()));
    } else if (++failures_ >= failures_to_fall && backend_->set_healthy(false)) {
        log_.warn(fmt::format("upstream {} failed its health check: {}", backend_->describe(), problem));
    }
}

}  // namespace headgate
