#include "metrics/top_keys.hpp"

#include <gmock/gmock.h>

namespace headgate {
namespace {

using testing::ElementsAre;

constexpr SteadyTime period_start{TopKeys::period * 12};

std::vector<KeyCount> ranking(const TopKeys& keys, SteadyTime now, std::size_t most = 1000) {
    std::vector<KeyCount> counts;
    keys.collect(counts, now);
    rank_keys(counts, most);
    return counts;
}

TEST(TopKeys, AFewKeysAreCountedExactly) {
    TopKeys keys;
    for (const char* key : {"ada", "", "bob", "ada", "", "ada"}) keys.count(key, period_start);
    EXPECT_THAT(ranking(keys, period_start), ElementsAre(KeyCount{"ada", 3}, KeyCount{"", 2}, KeyCount{"bob", 1}));
}

TEST(TopKeys, AHeavyKeyStandsOutOfAFloodInBoundedSpace) {
    TopKeys keys;
    for (int i = 0; i < 100'000; ++i) keys.count(i % 50 == 49 ? "bot" : std::to_string(i), period_start);
    const std::vector<KeyCount> counts = ranking(keys, period_start);
    EXPECT_LE(counts.size(), TopKeys::capacity);
    EXPECT_EQ(counts[0].key, "bot");
    EXPECT_THAT(counts[0].count, testing::AllOf(testing::Ge(1900U), testing::Le(2000U)));
    EXPECT_EQ(counts[1].count, 1U);
}

TEST(TopKeys, CountsLastForTheirPeriodAndTheNext) {
    TopKeys keys;
    keys.count("old", period_start);
    keys.count("both", period_start);
    keys.count("both", period_start + TopKeys::period);
    EXPECT_THAT(ranking(keys, period_start + TopKeys::period), ElementsAre(KeyCount{"both", 2}, KeyCount{"old", 1}));
    EXPECT_THAT(ranking(keys, period_start + 2 * TopKeys::period), ElementsAre(KeyCount{"both", 1}));
    EXPECT_THAT(ranking(keys, period_start + 3 * TopKeys::period), ElementsAre());
}

TEST(TopKeys, AddingListsSumsThemAndStaysBounded) {
    TopKeys sum;
    for (int list = 0; list < 50; ++list) {
        TopKeys part;
        for (int i = 0; i < 10; ++i) part.count(std::to_string(list * 10 + i), period_start);
        for (int i = 0; i < 2; ++i) part.count("ada", period_start);
        sum.add(part);
    }
    EXPECT_EQ(ranking(sum, period_start).size(), TopKeys::capacity);
    EXPECT_THAT(ranking(sum, period_start, 1), ElementsAre(KeyCount{"ada", 100}));
}

}  // namespace
}  // namespace headgate
