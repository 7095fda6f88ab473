#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/histogram.hpp"
#include "metrics/top_keys.hpp"

namespace headgate {

// Each decision counts once, in one of these.
struct Decisions {
    std::uint64_t allowed = 0;
    std::uint64_t limited = 0;
    // Admitted after a wait.
    std::uint64_t delayed = 0;
    // Would have been refused.
    std::uint64_t dry_run = 0;

    void add(const Decisions& other) {
        allowed += other.allowed;
        limited += other.limited;
        delayed += other.delayed;
        dry_run += other.dry_run;
    }
    friend bool operator==(const Decisions&, const Decisions&) = default;
};

struct LimitCounts {
    Decisions decisions;
    TopKeys busiest;
    TopKeys most_refused;

    void add(const LimitCounts& other) {
        decisions.add(other.decisions);
        busiest.add(other.busiest);
        most_refused.add(other.most_refused);
    }
};

struct StatusCount {
    unsigned status = 0;
    std::uint64_t count = 0;
};

struct ServerCounts {
    // In the order first seen, which puts the common ones in front.
    std::vector<StatusCount> statuses;
    DurationHistogram duration;
    DurationHistogram upstream_latency;
    // By UpstreamFailure.
    std::array<std::uint64_t, 3> failures{};

    void count_status(unsigned status, std::uint64_t count) {
        for (StatusCount& seen : statuses) {
            if (seen.status != status) continue;
            seen.count += count;
            return;
        }
        statuses.push_back({status, count});
    }
    void add(const ServerCounts& other) {
        for (const StatusCount& seen : other.statuses) count_status(seen.status, seen.count);
        duration.add(other.duration);
        upstream_latency.add(other.upstream_latency);
        for (std::size_t i = 0; i < failures.size(); ++i) failures[i] += other.failures[i];
    }
};

// Requests by their fate under all limits together.
struct VerdictCounts {
    std::uint64_t allowed = 0;
    std::uint64_t delayed = 0;
    std::uint64_t limited = 0;
    std::uint64_t unavailable = 0;

    void add(const VerdictCounts& other) {
        allowed += other.allowed;
        delayed += other.delayed;
        limited += other.limited;
        unavailable += other.unavailable;
    }
};

}  // namespace headgate
