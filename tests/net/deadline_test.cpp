#include "net/deadline.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <random>

namespace headgate {
namespace {

struct Sleeper final : DeadlineObserver {
    explicit Sleeper(Deadlines& deadlines) : deadline{deadlines, *this} {}
    void on_deadline() override { ++wakings; }

    Deadline deadline;
    SteadyTime expected = SteadyTime::max();
    int wakings = 0;
};

TEST(Deadlines, EachFiresOnceAndOnTimeHoweverItIsMovedCancelledOrDestroyed) {
    Deadlines deadlines{[] {}};
    std::vector<std::optional<Sleeper>> sleepers(50);
    for (std::optional<Sleeper>& sleeper : sleepers) sleeper.emplace(deadlines);
    std::mt19937 random{1};
    for (SteadyTime now; now < SteadyTime{Duration{20'000}}; now += Duration{1}) {
        std::optional<Sleeper>& chosen = sleepers[random() % sleepers.size()];
        const auto action = random() % 10;
        if (action == 0) chosen.emplace(deadlines);
        chosen->expected = action <= 1 ? SteadyTime::max() : now + Duration{random() % 100};
        action <= 1 ? chosen->deadline.cancel() : chosen->deadline.set(chosen->expected);

        deadlines.expire(now);
        for (std::optional<Sleeper>& sleeper : sleepers) {
            ASSERT_EQ(std::exchange(sleeper->wakings, 0), sleeper->expected == now ? 1 : 0);
            ASSERT_TRUE(sleeper->expected <= now || deadlines.next() <= sleeper->expected);
        }
    }
}

}  // namespace
}  // namespace headgate
