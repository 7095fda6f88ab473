#include "upstream/pool.hpp"

#include <algorithm>

namespace headgate {
namespace {

constexpr Duration sweep_interval = std::chrono::seconds{1};
// Long enough that many connections closing together cost one sweep.
constexpr Duration sweep_after_event = std::chrono::milliseconds{10};

}  // namespace

std::unique_ptr<UpstreamConnection> ConnectionPool::take(const Backend& backend, SocketObserver& observer) {
    const auto found = idle_.find(&backend);
    if (found == idle_.end()) return nullptr;
    for (std::vector<Idle>& list = found->second; !list.empty();) {
        std::unique_ptr<UpstreamConnection> connection = std::move(list.back().connection);
        list.pop_back();
        if (!connection->is_quiet()) continue;
        connection->socket().observe(observer);
        return connection;
    }
    return nullptr;
}

void ConnectionPool::give_back(std::unique_ptr<UpstreamConnection> connection) {
    if (connection->backend().retired.load(std::memory_order_relaxed) || !connection->is_quiet()) return;
    std::vector<Idle>& list = idle_[&connection->backend()];
    if (list.size() == max_idle_per_backend) return;
    connection->codec().rest();
    connection->socket().observe(*this);
    list.push_back({std::move(connection), loop_.recent()});
    sweep_.set(std::min(sweep_.due(), loop_.recent() + sweep_interval));
}

bool ConnectionPool::clear() {
    const bool had_any =
        std::any_of(idle_.begin(), idle_.end(), [](const auto& entry) { return !entry.second.empty(); });
    idle_.clear();
    return had_any;
}

void ConnectionPool::on_ready() {
    sweep_.set(std::min(sweep_.due(), loop_.recent() + sweep_after_event));
}

void ConnectionPool::on_deadline() {
    for (auto& entry : idle_) {
        std::erase_if(entry.second, [this](const Idle& idle) {
            return idle.since + max_idle_time <= loop_.recent() || idle.connection->backend().retired ||
                   !idle.connection->is_quiet();
        });
    }
    std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
    if (!idle_.empty()) sweep_.set(loop_.recent() + sweep_interval);
}

}  // namespace headgate
