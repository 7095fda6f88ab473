#pragma once

#include "store/local_limits.hpp"

namespace headgate {

// Goes round the tables, a segment at a time, and erases the keys that have recovered and the bans that have ended.
class Sweeper {
public:
    // Goes on from where the last step ended, for a bounded amount of work and at most once round.
    void step(const LocalLimits& limits, Moment now);

private:
    // In keys to look at.
    struct Budget {
        std::ptrdiff_t earned;
        std::ptrdiff_t at_most;
    };

    // Sweeps the current counter until it is done, which it returns, or the budget is spent.
    bool sweep_counter(const WindowCounter& counter, Moment now, Budget& budget);

    std::size_t limit_ = 0;
    std::size_t counter_ = 0;
    std::size_t shard_ = 0;
    std::size_t segment_ = 0;
};

}  // namespace headgate
