#pragma once

#include <unordered_map>
#include <vector>

#include "net/event_loop.hpp"
#include "net/object_pool.hpp"
#include "upstream/stream.hpp"

namespace headgate {

class Http1Upstream;
class Http2Upstream;
class Http2UpstreamStream;

// One thread's connections to backends, handed out as streams. It outlives the streams.
class UpstreamPool final : SocketObserver, DeadlineObserver {
public:
    static constexpr std::size_t max_idle_per_backend = 1024;

    struct Options {
        HttpProtocol protocol = HttpProtocol::http1;
        // How long the connection may then idle.
        Duration idle_time{};
        // An idle connection will not do.
        bool must_be_fresh = false;
    };

    explicit UpstreamPool(EventLoop& loop);
    ~UpstreamPool();

    // Null when this process has no descriptor to spare.
    [[nodiscard]] Pooled<UpstreamStream> open(const std::shared_ptr<Backend>& backend, const Options& options,
                                              SocketObserver& observer);
    // Returns whether that freed any descriptor.
    bool close_idle();

    // For streams and connections.
    [[nodiscard]] EventLoop& loop() { return loop_; }
    void keep(std::unique_ptr<Http1Upstream> connection, Duration idle_time);
    void keep(std::unique_ptr<Http2UpstreamStream> stream);
    void sweep_by(SteadyTime due) { sweep_.set(std::min(sweep_.due(), due)); }

private:
    struct Idle {
        std::unique_ptr<Http1Upstream> connection;
        SteadyTime until;
    };
    using Shared = std::vector<std::unique_ptr<Http2Upstream>>;

    std::unique_ptr<Http1Upstream> take_idle(const Backend& backend);
    Http2Upstream* find_or_connect(const std::shared_ptr<Backend>& backend, const Options& options);
    bool retire_shared(bool every_idle_one);
    void on_ready() override;
    void on_deadline() override;

    EventLoop& loop_;
    // Each list is oldest first.
    std::unordered_map<const Backend*, std::vector<Idle>> idle_;
    std::unordered_map<const Backend*, Shared> shared_;
    ObjectPool<Http2UpstreamStream> spare_streams_;
    Deadline sweep_;
};

}  // namespace headgate
