#include "base/bad_input.hpp"
#include "fuzzing.hpp"
#include "llm/json_reader.hpp"
#include "llm/price.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace headgate;
    try {
        llm::Usage most;
        most.tokens.fill(llm::max_token_count);
        for (const auto& [model, price] : llm::parse_price_file(test::fuzzed_text(data, size))) {
            test::insist(price.of(most) >= 0 && price.of(most) <= max_amount, "a price is in range");
        }
    } catch (const BadInput&) {
    }
    return 0;
}
