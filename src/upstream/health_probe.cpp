#include "upstream/health_probe.hpp"

#include <fmt/format.h>

#include "http1/head_parser.hpp"

namespace headgate {

HealthProbe::HealthProbe(EventLoop& loop, std::shared_ptr<Backend> backend, const ServerSettings& server, Log& log)
    : loop_{loop},
      backend_{std::move(backend)},
      log_{log},
      request_{fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: headgate-health\r\nConnection: close\r\n\r\n",
                           server.health->path,
                           server.host_policy == HostPolicy::fixed ? server.fixed_host : backend_->authority())},
      every_{server.health->every},
      next_check_{loop.deadlines(), *this} {
    next_check_.set(loop.tick().steady);
}

void HealthProbe::on_deadline() {
    if (connection_) conclude("no answer before the next check");
    next_check_.set(loop_.recent() + every_);
    asked_ = false;
    connection_ = UpstreamConnection::open(loop_, backend_, *this);
    if (connection_) on_ready();
}

void HealthProbe::on_ready() {
    if (!asked_) {
        const Io status = connection_->establish();
        if (status == Io::blocked) return;
        if (status != Io::done) return conclude(connection_->failure());
        connection_->codec().output().append(request_);
        asked_ = true;
    }
    if (connection_->codec().flush() == Io::failed) return conclude("the connection broke");
    read_reply();
}

void HealthProbe::read_reply() {
    const HeadText text = connection_->codec().read_head(max_reply_head);
    if (text.status == HeadText::Status::wait) return;
    if (text.status == HeadText::Status::more) return connection_->socket().wake();
    ReplyHead head;
    std::string scratch;
    if (text.status != HeadText::Status::complete || !parse_reply_head(text.text, false, head, scratch)) {
        return conclude("no HTTP reply");
    }
    if (head.status < 200) return connection_->socket().wake();
    conclude(head.status < 400 ? "" : fmt::format("status {}", head.status));
}

void HealthProbe::conclude(const std::string& problem) {
    connection_.reset();
    if (problem.empty()) {
        failures_ = 0;
        backend_->note_connected();
        if (backend_->set_healthy(true)) log_.info(fmt::format("upstream {} is healthy again", backend_->describe()));
    } else if (++failures_ >= failures_to_fall && backend_->set_healthy(false)) {
        log_.warn(fmt::format("upstream {} failed its health check: {}", backend_->describe(), problem));
    }
}

}  // namespace headgate
