#pragma once

#include "net/object_pool.hpp"
#include "proxy/exchange.hpp"
#include "proxy/forwarder.hpp"

namespace headgate {

// A request that goes to an upstream if it is admitted.
class ProxyExchange final : public Exchange, SocketObserver {
public:
    ProxyExchange(WorkerContext& worker, ObjectPool<ProxyExchange>& pool)
        : Exchange{worker}, pool_{pool}, forwarder_{request_, *this} {}

private:
    void complete_input(EvaluationInput& input) override;
    void on_evaluated() override;
    void on_admitted() override;
    void prepare_local_reply(LocalReply& reply) override;
    void on_end() override { forwarder_.reset(); }
    void recycle() override { pool_.give_back(std::unique_ptr<ProxyExchange>{this}); }

    void on_progress() override;
    void on_deadline() override;
    void on_ready() override { follow(forwarder_.advance()); }
    void read_ahead() override { forwarder_.read_ahead(); }

    [[nodiscard]] bool asks_for_quota() const;
    // A filter will answer it, so it needs no server.
    [[nodiscard]] bool is_for_the_gateway() const;
    void follow(Forwarder::Status status);

    ObjectPool<ProxyExchange>& pool_;
    Forwarder forwarder_;
};

}  // namespace headgate
