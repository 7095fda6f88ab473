#pragma once

#include <unordered_map>
#include <vector>

#include "upstream/connection.hpp"

namespace headgate {

// One worker's idle upstream connections.
class ConnectionPool final : SocketObserver, DeadlineObserver {
public:
    static constexpr std::size_t max_idle_per_backend = 1024;
    static constexpr Duration max_idle_time = std::chrono::seconds{30};

    explicit ConnectionPool(EventLoop& loop) : loop_{loop}, sweep_{loop.deadlines(), *this} {}

    // The most recently used, which the backend is least likely to be closing. Null when there is none.
    [[nodiscard]] std::unique_ptr<UpstreamConnection> take(const Backend& backend, SocketObserver& observer);
    // After a complete request and reply.
    void give_back(std::unique_ptr<UpstreamConnection> connection);
    // Returns whether that freed any descriptor.
    bool clear();

private:
    struct Idle {
        std::unique_ptr<UpstreamConnection> connection;
        SteadyTime since;
    };

    void on_ready() override;
    void on_deadline() override;

    EventLoop& loop_;
    // Each list is oldest first.
    std::unordered_map<const Backend*, std::vector<Idle>> idle_;
    Deadline sweep_;
};

}  // namespace headgate
