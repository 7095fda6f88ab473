#include <gtest/gtest.h>

#include "base/bad_input.hpp"
#include "config/quantities.hpp"

namespace headgate {
namespace {

TEST(Amounts, ARateMayBeMoneyOrBytes) {
    const std::vector<std::tuple<std::string, Units, Unit>> cases{{"$500/month", 500'000'000, Unit::dollars},
                                                                  {"$ 0.25 per day", 250'000, Unit::dollars},
                                                                  {"$0.005/s", 5000, Unit::dollars},
                                                                  {"$0.000001/s", 1, Unit::dollars},
                                                                  {"$1.5k/month", 1'500'000'000, Unit::dollars},
                                                                  {"10GB/day", 10'000'000'000, Unit::bytes},
                                                                  {"64 kib/s", 65'536, Unit::bytes},
                                                                  {"512 bytes/s", 512, Unit::bytes},
                                                                  {"10M/day", 10'000'000, Unit::count}};
    for (const auto& [text, amount, unit] : cases) {
        EXPECT_EQ(parse_rate(text).value().amount, amount) << text;
        EXPECT_EQ(parse_rate(text).value().unit, unit) << text;
    }
    for (const char* text : {"$/s", "5$/s", "$-5/s", "$1,000/s", "$1.000/s", "$0,5/s", "$0.0000001/s", "$1001M/s",
                             "$5GB/s", "0.5B/s", "2PB/day", "5XB/s"}) {
        EXPECT_THROW((void)parse_rate(text), BadInput) << text;
    }
}

TEST(Amounts, MoneyIsShownInDollarsAndReadsBack) {
    for (const auto& [amount, text] : {std::pair<Units, std::string>{0, "0"},
                                       {1, "0.000001"},
                                       {12'500, "0.0125"},
                                       {1'005'000, "1.005"},
                                       {2'500'000, "2.5"},
                                       {500'000'000, "500"}}) {
        EXPECT_EQ(format_amount(amount, Unit::dollars), text);
        EXPECT_EQ(parse_amount(describe_amount(amount, Unit::dollars), Unit::dollars), amount) << text;
    }
    EXPECT_EQ(describe_amount(2'500'000, Unit::dollars), "$2.50");
    EXPECT_EQ(describe_amount(10'000'000'000, Unit::bytes), "10 GB");
    EXPECT_EQ(describe_amount(1 << 20, Unit::bytes), "1 MiB");
    EXPECT_EQ(format_amount(1200, Unit::tokens), "1200");
}

}  // namespace
}  // namespace headgate
