#include <algorithm>

#include "fuzzing.hpp"
#include "llm/reply_reader.hpp"

// The input is tried as each API's reply, in each framing, whole and byte by byte.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace headgate;
    using namespace headgate::llm;
    const std::string_view body = test::fuzzed_text(data, size);
    for (const Api* api : {&openai_chat(), &openai_responses(), &anthropic_messages(), &gemini_generate()}) {
        for (const Field& field : {Field{"Content-Type", "application/json"},
                                   Field{"Content-Type", "text/event-stream"}, Field{"Content-Encoding", "gzip"}}) {
            const Call call{.api = api, .usage_request = BodyEdit{}};
            Fields fields;
            fields.add(field.name, field.value);
            ReplyReader whole{call};
            ReplyReader in_pieces{call};
            whole.on_head(fields);
            in_pieces.on_head(fields);
            std::string passed_on{whole.on_body(body)};
            passed_on += whole.rest();
            for (const char& byte : body) in_pieces.on_body({&byte, 1});
            const Usage usage = whole.reported_usage();
            test::insist(usage.tokens == in_pieces.reported_usage().tokens &&
                             usage.tier == in_pieces.reported_usage().tier &&
                             whole.output_estimate() == in_pieces.output_estimate() &&
                             whole.has_final_usage(false) == in_pieces.has_final_usage(false),
                         "it does not matter where a body is split");
            test::insist(*std::min_element(usage.tokens.begin(), usage.tokens.end()) >= 0, "no count is negative");
            test::insist(passed_on == body || whole.has_final_usage(false), "only the usage is hidden");
        }
    }
    return 0;
}
