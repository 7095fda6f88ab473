#include "envoy/service.hpp"

#include "envoy/service_call.hpp"

namespace headgate::envoy {

RateLimitService::RateLimitService(EventLoop& loop, Console& console, LineWriter& access_log,
                                   std::function<std::shared_ptr<Limiter>()> current_limiter)
    : context_{loop, console, access_log, std::move(current_limiter), WarningGate{}} {}

RateLimitService::~RateLimitService() = default;

void RateLimitService::serve(ClientStream& stream) {
    calls_.take(context_, calls_).release()->start(stream);
}

}  // namespace headgate::envoy
