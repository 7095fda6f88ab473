#include "limit/tally.hpp"

#include <gtest/gtest.h>

#include <random>

namespace headgate {
namespace {

TEST(Tally, HoldsTheExtremesOfTimeAndValue) {
    Tally tally;
    tally.assign({1 - Tally::time_bound, 1});
    EXPECT_EQ(tally.front(), (Notch{1 - Tally::time_bound, 1}));
    tally.push_back({Tally::time_bound - 1, Tally::max_value + 5});
    EXPECT_EQ(tally.back(), (Notch{Tally::time_bound - 1, Tally::max_value}));
    EXPECT_EQ(tally.total(), Tally::max_value + 1);
}

TEST(Tally, AgreesWithAVector) {
    std::mt19937 random{3};
    Tally tally;
    std::vector<Notch> model;
    for (std::int64_t step = 1; step < 5000; ++step) {
        const auto choice = random() % 8;
        const auto place = static_cast<std::ptrdiff_t>(model.empty() ? 0 : random() % model.size());
        if (model.empty() || choice < 5) {
            tally.push_back({step, step});
            model.push_back({step, step});
        } else if (choice == 5) {
            tally.drop_front(static_cast<std::size_t>(place + 1));
            model.erase(model.begin(), model.begin() + place + 1);
        } else {
            tally.reduce(static_cast<std::size_t>(place), step / 2);
            if (((model.begin() + place)->value -= step / 2) <= 0) model.erase(model.begin() + place);
        }
        ASSERT_EQ(tally.size(), model.size());
        Units total = 0;
        for (std::size_t i = 0; i < model.size(); ++i) {
            ASSERT_EQ(tally[i], model[i]);
            total += model[i].value;
        }
        ASSERT_EQ(tally.total(), total);
    }
}

}  // namespace
}  // namespace headgate
