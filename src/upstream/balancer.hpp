#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "upstream/backend.hpp"

namespace headgate {

using Backends = std::vector<std::shared_ptr<Backend>>;

// A server's backends as they now stand. The control thread changes them when names resolve anew.
class BackendList {
public:
    void set(Backends backends);
    [[nodiscard]] Backends get() const;
    [[nodiscard]] std::uint64_t version() const { return version_.load(std::memory_order_acquire); }

private:
    mutable std::mutex mutex_;
    Backends backends_;
    std::atomic<std::uint64_t> version_{0};
};

// Chooses among one server's backends, for one worker.
class Balancer {
public:
    Balancer(Balance method, std::shared_ptr<const BackendList> backend_list)
        : method_{method}, backend_list_{std::move(backend_list)} {}

    // One that is not in `tried`; an unavailable one only when no other is left. Null when all were tried.
    // The pointer is valid until the next call.
    [[nodiscard]] const std::shared_ptr<Backend>* pick(std::uint64_t affinity, std::span<const Backend* const> tried,
                                                       SteadyTime now);

private:
    [[nodiscard]] std::uint64_t merit(const Backend& backend, std::uint64_t affinity) const;

    Balance method_;
    std::shared_ptr<const BackendList> backend_list_;
    std::uint64_t version_ = 0;
    Backends backends_;
    std::size_t next_ = 0;
};

}  // namespace headgate
