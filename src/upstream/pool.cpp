#include "upstream/pool.hpp"

#include <algorithm>

#include "upstream/http1_upstream.hpp"
#include "upstream/http2_upstream.hpp"

namespace headgate {
namespace {

constexpr Duration sweep_interval = std::chrono::seconds{1};
// Long enough that many connections closing together cost one sweep.
constexpr Duration sweep_after_event = std::chrono::milliseconds{10};
// The least that RFC 9113 recommends a server to allow.
constexpr std::uint32_t usual_stream_limit = 100;

}  // namespace

UpstreamPool::UpstreamPool(EventLoop& loop) : loop_{loop}, sweep_{loop.deadlines(), *this} {}

UpstreamPool::~UpstreamPool() = default;

Pooled<UpstreamStream> UpstreamPool::open(const std::shared_ptr<Backend>& backend, const Options& options,
                                          SocketObserver& observer) {
    if (options.protocol == HttpProtocol::http2) {
        Http2Upstream* connection = find_or_connect(backend, options);
        if (connection == nullptr) return nullptr;
        std::unique_ptr<Http2UpstreamStream> stream = spare_streams_.take();
        stream->open(*connection, observer);
        return Pooled<UpstreamStream>{stream.release()};
    }
    std::unique_ptr<Http1Upstream> connection = options.must_be_fresh ? nullptr : take_idle(*backend);
    if (!connection) connection = std::make_unique<Http1Upstream>(*this, backend, observer);
    if (connection->connection().lacks_descriptor()) return nullptr;
    connection->begin(observer, options.idle_time);
    return Pooled<UpstreamStream>{connection.release()};
}

// The most recently used, which the backend is least likely to be closing.
std::unique_ptr<Http1Upstream> UpstreamPool::take_idle(const Backend& backend) {
    const auto found = idle_.find(&backend);
    if (found == idle_.end()) return nullptr;
    for (std::vector<Idle>& list = found->second; !list.empty();) {
        Idle idle = std::move(list.back());
        list.pop_back();
        if (loop_.recent() < idle.until && idle.connection->is_quiet()) return std::move(idle.connection);
    }
    return nullptr;
}

Http2Upstream* UpstreamPool::find_or_connect(const std::shared_ptr<Backend>& backend, const Options& options) {
    Shared& list = shared_[backend.get()];
    std::uint32_t expected_streams = usual_stream_limit;
    for (const std::unique_ptr<Http2Upstream>& connection : list) {
        const bool may_be_stale =
            connection->is_idle() && (options.must_be_fresh || connection->is_spent(loop_.recent()));
        if (connection->has_room() && !may_be_stale) return connection.get();
        expected_streams = std::clamp(connection->stream_limit(), 1U, expected_streams);
    }
    auto fresh = std::make_unique<Http2Upstream>(*this, backend, expected_streams, options.idle_time);
    sweep_by(loop_.recent() + sweep_interval);
    return fresh->lacks_descriptor() ? nullptr : list.emplace_back(std::move(fresh)).get();
}

void UpstreamPool::keep(std::unique_ptr<Http1Upstream> connection, Duration idle_time) {
    if (connection->backend().retired.load(std::memory_order_relaxed) || !connection->is_quiet()) return;
    std::vector<Idle>& list = idle_[&connection->backend()];
    if (list.size() == max_idle_per_backend || idle_time == Duration{}) return;
    connection->rest();
    connection->connection().socket().observe(*this);
    list.push_back({std::move(connection), loop_.recent() + idle_time});
    sweep_by(loop_.recent() + sweep_interval);
}

void UpstreamPool::keep(std::unique_ptr<Http2UpstreamStream> stream) {
    spare_streams_.give_back(std::move(stream));
}

bool UpstreamPool::close_idle() {
    const bool had_any =
        std::any_of(idle_.begin(), idle_.end(), [](const auto& entry) { return !entry.second.empty(); });
    idle_.clear();
    return retire_shared(true) || had_any;
}

bool UpstreamPool::retire_shared(bool every_idle_one) {
    bool retired_any = false;
    for (auto& entry : shared_) {
        for (std::unique_ptr<Http2Upstream>& connection : entry.second) {
            if (every_idle_one ? !connection->is_idle() : !connection->is_spent(loop_.recent())) continue;
            connection->close("it was idle");
            // It may be the caller's caller.
            loop_.retire(std::move(connection));
            retired_any = true;
        }
        std::erase(entry.second, nullptr);
    }
    std::erase_if(shared_, [](const auto& entry) { return entry.second.empty(); });
    return retired_any;
}

void UpstreamPool::on_ready() {
    sweep_by(loop_.recent() + sweep_after_event);
}

void UpstreamPool::on_deadline() {
    for (auto& entry : idle_) {
        std::erase_if(entry.second, [this](const Idle& idle) {
            return idle.until <= loop_.recent() || idle.connection->backend().retired || !idle.connection->is_quiet();
        });
    }
    std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
    retire_shared(false);
    if (!idle_.empty() || !shared_.empty()) sweep_.set(loop_.recent() + sweep_interval);
}

}  // namespace headgate
