#pragma once

#include <memory>

#include "proxy/exchange.hpp"

namespace headgate {

// One worker's request path. It outlives the connections whose requests it serves.
class Proxy {
public:
    Proxy(ConnectionSet& clients, Logs& logs) : workshop_{clients, logs} {}

    // Requests under way finish by the rules that they began with.
    void adopt(std::shared_ptr<Generation> generation) { generation_ = std::move(generation); }
    [[nodiscard]] Generation& generation() const { return *generation_; }

    void serve(ClientStream& stream, ListenMode mode) {
        exchanges_.take(workshop_, exchanges_).release()->start(stream, mode, generation_);
    }
    [[nodiscard]] Log& log() { return workshop_.logs.console; }
    bool free_a_descriptor() { return workshop_.free_a_descriptor(); }

private:
    Workshop workshop_;
    Recycler<Exchange> exchanges_;
    std::shared_ptr<Generation> generation_;
};

}  // namespace headgate
