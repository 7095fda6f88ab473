#pragma once

#include <string>
#include <vector>

#include "replay/client_tally.hpp"
#include "replay/ordered_log.hpp"
#include "replay/simulation.hpp"

namespace headgate {

struct LimitSummary {
    std::uint64_t matched = 0;
    // For a dry run, those that it would have refused.
    std::uint64_t limited = 0;
    std::uint64_t delayed = 0;
    ClientTally clients;
    // Its `refused` are those in `limited`.
    Timeline timeline;
    // Why it was not judged; empty if it was.
    std::string not_judged;
    // The log showed what it needs only after this many requests.
    std::uint64_t missed = 0;
};

// What some rules would have done to a log. Each request is allowed, limited or rejected; some allowed are delayed.
struct Summary {
    std::uint64_t requests = 0;
    std::uint64_t allowed = 0;
    std::uint64_t limited = 0;
    std::uint64_t rejected = 0;
    std::uint64_t delayed = 0;
    // The allowed that a dry run would have refused.
    std::uint64_t spared = 0;
    WallTime first;
    WallTime last;
    std::vector<LimitSummary> limits;
    std::vector<std::string> logs;
    LogFormats formats;
    LogFlaws flaws;
    TimeScale scale;
    Timeline timeline;

    void add(const Replayed& request);
    // Follows clients' peaks as well, which only the page shows. Comes right after `add`.
    void weigh(const Replayed& request, const Rules& rules);
};

}  // namespace headgate
