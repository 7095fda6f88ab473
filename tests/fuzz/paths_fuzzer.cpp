#include "base/bad_input.hpp"
#include "base/text.hpp"
#include "fuzzing.hpp"
#include "identity/url_text.hpp"
#include "rules/path_index.hpp"

// The first line is a pattern, and the rest a path.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace headgate;
    std::string_view path = test::fuzzed_text(data, size);
    const std::string_view written = take_until(path, '\n');
    std::string normal;
    normalise_path(normal, path);
    test::insist(normal.starts_with('/') && normal == lowercase(normal), "it begins with a slash, in lower case");
    for (const char* flaw : {"//", "/./", "/../", ";"}) {
        test::insist(normal == "/" || (normal + '/').find(flaw) == std::string::npos, "it has one spelling");
    }
    std::vector<LimitRule> limits(1);
    try {
        limits[0].match = {{{.paths = {PathPattern{written}}}}};
    } catch (const BadInput&) {
        return 0;
    }
    const PathPattern& pattern = limits[0].match[0][0].paths[0];
    test::insist(pattern.as_sent.capture(path, "id").size() <= path.size(), "a parameter lies within the path");
    std::vector<LimitIndex> found;
    PathIndex{limits}.find(lowercase(path), normal, found);
    const bool matches = pattern.as_sent.matches(path) || pattern.normalised.matches(normal);
    test::insist(!matches || !found.empty(), "the index finds what matches");
    return 0;
}
