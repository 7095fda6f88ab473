#include "base/bad_input.hpp"
#include "config/quantities.hpp"
#include "fuzzing.hpp"

namespace headgate {
namespace {

void check_rate(std::string_view text) {
    const auto rate = parse_rate(text);
    if (!rate) return;
    test::insist(rate->amount >= 0 && rate->amount <= max_amount, "the amount is in range");
    test::insist(rate->window.length >= min_window && rate->window.length <= max_window, "the window is in range");
    if (rate->window.length % min_window != Duration{}) return;
    test::insist(parse_rate("1/" + describe_window(rate->window))->window == rate->window, "its words read back");
}

void check_duration(std::string_view text) {
    test::insist(parse_duration(text) >= Duration{}, "a duration is not negative");
}

void check_size(std::string_view text) {
    test::insist(parse_size(text) <= std::uint64_t{1} << 60, "a size is in range");
}

void check_percentage(std::string_view text) {
    test::insist(parse_percentage(text) <= 10'000, "a percentage is in range");
}

}  // namespace
}  // namespace headgate

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace headgate;
    for (const auto check : {check_rate, check_duration, check_size, check_percentage}) {
        try {
            check(test::fuzzed_text(data, size));
        } catch (const BadInput& problem) {
            test::insist(std::string_view{problem.what()}.starts_with('`') ||
                             std::string_view{problem.what()}.starts_with("a window"),
                         "an error shows what was written");
        }
    }
    return 0;
}
