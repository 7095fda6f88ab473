#pragma once

#include <gmock/gmock.h>
#include <zlib.h>

#include <string>
#include <utility>
#include <vector>

#include "identity/url_text.hpp"
#include "llm/request_reader.hpp"

namespace headgate::llm::test {

using HeaderList = std::vector<std::pair<const char*, const char*>>;

inline constexpr const char* chat = "/v1/chat/completions";
inline constexpr const char* gemini = "/v1beta/models/Flash:streamGenerateContent?alt=sse";

// Reads the body whole and byte by byte, which must agree.
inline Call read_call(const std::string& target, const std::string& body, const HeaderList& headers = {},
                      const char* method = "POST") {
    RequestHead head{.method = method, .target = target};
    for (const auto& [name, value] : headers) head.fields.add(name, value);
    std::string path;
    normalise_path(path, head.path());
    RequestReader reader;
    reader.start(head, path, 100'000);
    reader.finish(body);
    Call whole = reader.call();
    reader.start(head, path, 100'000);
    for (std::size_t size = 0; size < body.size(); ++size) reader.read(std::string_view{body}.substr(0, size));
    reader.finish(body);
    EXPECT_EQ(reader.call().problem, whole.problem);
    EXPECT_EQ(reader.call().model, whole.model);
    EXPECT_EQ(reader.call().input_estimate, whole.input_estimate);
    EXPECT_EQ(reader.call().max_output, whole.max_output);
    return whole;
}

inline std::string deflated(const std::string& text) {
    uLongf size = compressBound(text.size());
    std::string packed(size, '\0');
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
    return packed.substr(0, size);
}

}  // namespace headgate::llm::test
