#include "config/quantities.hpp"

#include <gtest/gtest.h>

#include "base/bad_input.hpp"

namespace headgate {
namespace {

using namespace std::chrono_literals;

TEST(Quantities, Durations) {
    const std::vector<std::pair<std::string, Duration>> cases{
        {"250ms", 250ms}, {"10S", 10s}, {"5m", 5min},          {"1h30m", 90min}, {"1 hour 30 mins", 90min},
        {"1.5h", 90min},  {"2d", 48h},  {"15 minutes", 15min}, {"1w", 168h},     {"0s", 0s}};
    for (const auto& [text, expected] : cases) EXPECT_EQ(parse_duration(text), expected) << text;
    for (const char* text :
         {"", "10", "0", "s", "-1s", "1h30", "1,5h", "5 parsecs", "99999999999999999999999d", "9y9y"}) {
        EXPECT_THROW((void)parse_duration(text), BadInput) << text;
    }
}

TEST(Quantities, Sizes) {
    const std::vector<std::pair<std::string, std::uint64_t>> cases{
        {"512", 512}, {"0B", 0}, {"64KB", 64'000}, {"64 kib", 65'536}, {"10MiB", 10 << 20}, {"1.5GB", 1'500'000'000},
        {"8k", 8192}};
    for (const auto& [text, expected] : cases) EXPECT_EQ(parse_size(text), expected) << text;
    for (const char* text : {"", "KB", "-1", "0.5B", "1XB", "1KBs", "99999999TB"}) {
        EXPECT_THROW((void)parse_size(text), BadInput) << text;
    }
}

TEST(Quantities, Rates) {
    const std::vector<std::tuple<std::string, Units, Window>> cases{{"5/second", 5, {1s}},
                                                                    {"5 / S", 5, {1s}},
                                                                    {"5 Per Second", 5, {1s}},
                                                                    {"5r/s", 5, {1s}},
                                                                    {"5 requests/min", 5, {1min}},
                                                                    {"100/10s", 100, {10s}},
                                                                    {"010/m", 10, {1min}},
                                                                    {"0/s", 0, {1s}},
                                                                    {"1.5M/1h30m", 1'500'000, {90min}},
                                                                    {"10k/day", 10'000, {24h, CalendarUnit::day}},
                                                                    {"1_000/30d", 1000, {720h, CalendarUnit::day}},
                                                                    {"1/week", 1, {168h, CalendarUnit::week}},
                                                                    {"1000/month", 1000, {720h, CalendarUnit::month}},
                                                                    {"1/7 months", 1, {7 * 720h, CalendarUnit::month}}};
    for (const auto& [text, amount, window] : cases) {
        EXPECT_EQ(parse_rate(text).value().amount, amount) << text;
        EXPECT_EQ(parse_rate(text).value().window, window) << text;
    }
    EXPECT_FALSE(parse_rate("Unlimited"));
    for (const char* text : {"5", "/s", "5/", "-5/s", "0.5/s", "1,000/s", "1.000/s", "1 000/s", "5/0s", "5/2y", "5/10",
                             "5/s/s", "1000000000000001/s", "1e3/s"}) {
        EXPECT_THROW((void)parse_rate(text), BadInput) << text;
    }
}

TEST(Quantities, Percentages) {
    EXPECT_EQ(parse_percentage("2.5%"), 250U);
    EXPECT_EQ(parse_percentage("100 %"), 10'000U);
    for (const char* text : {"5", "101%", "0.001%", "%"}) EXPECT_THROW((void)parse_percentage(text), BadInput) << text;
}

}  // namespace
}  // namespace headgate
