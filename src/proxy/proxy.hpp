#pragma once

#include <memory>

#include "proxy/exchange.hpp"

namespace headgate {

// One worker's request path. It outlives the connections whose requests it serves.
class Proxy {
public:
    Proxy(ConnectionSet& clients, Logs& logs) : context_{clients, logs} {}

    // Requests under way finish by the rules that they began with.
    void adopt(std::shared_ptr<ConfigSnapshot> snapshot) { snapshot_ = std::move(snapshot); }
    [[nodiscard]] ConfigSnapshot& snapshot() const { return *snapshot_; }

    void serve(ClientStream& stream, ListenMode mode) {
        exchanges_.take(context_, exchanges_).release()->start(stream, mode, snapshot_);
    }
    [[nodiscard]] Log& log() { return context_.logs.console; }
    bool free_a_descriptor() { return context_.free_a_descriptor(); }

private:
    WorkerContext context_;
    ObjectPool<Exchange> exchanges_;
    std::shared_ptr<ConfigSnapshot> snapshot_;
};

}  // namespace headgate
