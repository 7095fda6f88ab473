#pragma once

#include <string>
#include <vector>

#include "replay/client_tally.hpp"
#include "replay/ordered_log.hpp"
#include "replay/simulation.hpp"

namespace headgate {

// Requests over time, in at most `max_steps` equal steps, which widen as the log goes on.
class Timeline {
public:
    static constexpr std::size_t max_steps = 240;
    struct Step {
        std::uint64_t passed = 0;
        std::uint64_t refused = 0;
        // Passed, though a dry run would have refused them.
        std::uint64_t spared = 0;
    };

    // No earlier than the one before.
    Step& at(WallTime time);

    [[nodiscard]] WallTime start() const { return start_; }
    [[nodiscard]] Duration step_length() const { return step_length_; }
    [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

private:
    void widen();

    WallTime start_;
    Duration step_length_ = std::chrono::seconds{1};
    std::size_t widenings_ = 0;
    std::vector<Step> steps_;
};

struct LimitSummary {
    std::uint64_t matched = 0;
    // For a dry run, those that it would have refused.
    std::uint64_t limited = 0;
    std::uint64_t delayed = 0;
    ClientTally clients;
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
    WallTime first;
    WallTime last;
    std::vector<LimitSummary> limits;
    LogFlaws flaws;
    Timeline timeline;

    void add(const Replayed& request);
    // Follows clients' peaks as well, which only the page shows. Comes right after `add`.
    void weigh(const Replayed& request, const Rules& rules);
};

}  // namespace headgate
