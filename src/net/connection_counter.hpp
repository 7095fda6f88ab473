#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "base/address.hpp"

namespace headgate {

class ConnectionSet;

// Counts client connections over all workers. Any thread may call it, once every set has been added.
class ConnectionCounter {
public:
    void add(ConnectionSet& set) { sets_.push_back(&set); }

    void count_in() { open_.fetch_add(1, std::memory_order_relaxed); }
    void count_out() { open_.fetch_sub(1, std::memory_order_relaxed); }
    [[nodiscard]] std::uint64_t open() const { return open_.load(std::memory_order_relaxed); }
    void count_stream_in() { streams_.fetch_add(1, std::memory_order_relaxed); }
    void count_stream_out() { streams_.fetch_sub(1, std::memory_order_relaxed); }
    // What `max.connections` bounds.
    [[nodiscard]] std::uint64_t load() const { return open() + streams_.load(std::memory_order_relaxed); }

    // False, and not counted, when that client already has `most`. An IPv6 /64 is one client.
    [[nodiscard]] bool count_in(const IpAddress& client, std::uint64_t most);
    void count_out(const IpAddress& client);

    // The set whose connection has been longest without a request; null when all have one.
    [[nodiscard]] ConnectionSet* longest_idle() const;

    // Closed at accept, and closed to make room.
    std::atomic<std::uint64_t> turned_away{0};
    std::atomic<std::uint64_t> displaced{0};

private:
    std::vector<ConnectionSet*> sets_;
    std::atomic<std::uint64_t> open_{0};
    std::atomic<std::uint64_t> streams_{0};
    std::mutex mutex_;
    std::map<IpAddress, std::uint64_t> per_client_;
};

}  // namespace headgate
