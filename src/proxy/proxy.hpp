#pragma once

#include <memory>

#include "proxy/decide_exchange.hpp"
#include "proxy/proxy_exchange.hpp"

namespace headgate {

// One worker's HTTP services. It outlives the connections whose requests it serves.
class Proxy {
public:
    Proxy(ConnectionSet& clients, SharedContext& shared, std::vector<EventLoop*> all_loops)
        : context_{clients, shared, std::move(all_loops)} {}

    // Requests that wait in a queue move to the new rules. The others finish by the rules that they began with.
    void adopt(LimiterParts limiter, std::vector<Balancer> balancers) {
        std::shared_ptr<ConfigSnapshot>& current = context_.snapshot;
        const auto old = std::exchange(
            current, std::make_shared<ConfigSnapshot>(std::move(limiter), std::move(balancers), current.get()));
        context_.shared.body_budget.set_capacity(current->settings.max.buffered);
        if (old) old->limiter.store().recall_waiters();
    }
    void drop_rules() { context_.snapshot.reset(); }

    void forward(ClientStream& stream) { forwarded_.take(context_, forwarded_).release()->start(stream); }
    void decide(ClientStream& stream) { decided_.take(context_, decided_).release()->start(stream); }

    [[nodiscard]] WorkerContext& context() { return context_; }

private:
    WorkerContext context_;
    ObjectPool<ProxyExchange> forwarded_;
    ObjectPool<DecideExchange> decided_;
};

}  // namespace headgate
