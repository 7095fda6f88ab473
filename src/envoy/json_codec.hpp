#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "envoy/messages.hpp"

// Protobuf's JSON mapping of the same messages.
namespace headgate::envoy {

class JsonDecoder {
public:
    JsonDecoder();
    ~JsonDecoder();

    // `request` is valid until the next call. As the mapping says, an unknown field is an error. Throws CallError.
    void decode(std::string_view json, RateLimitRequest& request);

private:
    struct Parser;
    std::unique_ptr<Parser> parser_;
};

void append_json(std::string& out, const RateLimitResponse& response);

}  // namespace headgate::envoy
