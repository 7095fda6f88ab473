#include "identity/json_scanner.hpp"

#include <gmock/gmock.h>

#include "identity/attribute.hpp"

namespace headgate {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Fed a byte at a time.
std::vector<std::string> scanned(std::string_view pointer, std::string_view json) {
    const std::vector<std::string> steps = parse_json_pointer(pointer);
    JsonScanner scanner;
    scanner.restart(steps);
    std::vector<std::string> values;
    for (const char& byte : json) {
        std::string_view piece{&byte, 1};
        while (const auto value = scanner.next(piece)) values.emplace_back(*value);
    }
    return values;
}

TEST(JsonScanner, FindsOnlyWhatThePointerNames) {
    constexpr std::string_view json = R"({"x": {"a": 1}, "y": "a", "z": ["a", {"a": 2}], "a": -3.5e1, "a/b~": true})";
    EXPECT_THAT(scanned("/a", json), ElementsAre("-3.5e1"));
    EXPECT_THAT(scanned("/z/1/a", json), ElementsAre("2"));
    EXPECT_THAT(scanned("/z/0", json), ElementsAre("a"));
    EXPECT_THAT(scanned("/a~1b~0", json), ElementsAre("true"));
    EXPECT_THAT(scanned("/x", json), IsEmpty());
    EXPECT_THAT(scanned("/y/a", json), IsEmpty());
}

TEST(JsonScanner, DecodesEscapesInNamesAndValues) {
    EXPECT_THAT(scanned("/ab", R"({"a\u0062": "\"\\\/\n\u00e9\u20ac\ud83d\ude00"})"), ElementsAre("\"\\/\né€😀"));
}

TEST(JsonScanner, ReadsOneTextAfterAnother) {
    EXPECT_THAT(scanned("/n", "\xEF\xBB\xBF{\"n\":1}\n{\"m\":5}\n]]{\"n\":2}"), ElementsAre("1", "2"));
}

TEST(JsonScanner, DepthAndLengthAreBounded) {
    const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
    const auto values = scanned("/a", "{\"b\": " + deep + ", \"a\": \"" + std::string(100'000, 'x') + "\"}");
    EXPECT_THAT(values, ElementsAre(testing::SizeIs(JsonScanner::max_value)));
}

}  // namespace
}  // namespace headgate
