#include "base/text.hpp"

#include <gtest/gtest.h>

namespace headgate {
namespace {

std::string json(std::string_view text) {
    std::string out;
    append_json_string(out, text);
    return out;
}

TEST(Text, JsonStringsEscapeWhatCouldEndThemAndMendBadUtf8) {
    EXPECT_EQ(json("a\"b\\c\n"), R"("a\"b\\c\u000a")");
    EXPECT_EQ(json("Linköping"), "\"Linköping\"");
    EXPECT_EQ(json("a\xFFz\xC3"), R"("a\ufffdz\ufffd")");
    EXPECT_EQ(json("\xED\xA0\x80"), R"("\ufffd\ufffd\ufffd")");
}

TEST(Text, ListsHoldWholeTokensInAnyCase) {
    EXPECT_TRUE(list_contains("keep-alive, Upgrade", "upgrade"));
    EXPECT_FALSE(list_contains("upgraded", "upgrade"));
}

TEST(Text, IntegersMustFillTheText) {
    EXPECT_EQ(parse_integer<int>("010"), 10);
    EXPECT_FALSE(parse_integer<int>("1x"));
    EXPECT_FALSE(parse_integer<unsigned>("-1"));
    EXPECT_FALSE(parse_integer<int>(""));
}

}  // namespace
}  // namespace headgate
