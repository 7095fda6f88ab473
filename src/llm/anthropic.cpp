// Anthropic's Messages API.
#include "base/text.hpp"
#include "llm/api.hpp"

namespace headgate::llm {
namespace {

std::string_view anthropic_error_type(unsigned status) {
    switch (status) {
        case 401: return "authentication_error";
        case 403: return "permission_error";
        case 404: return "not_found_error";
        case 413: return "request_too_large";
        case 429: return "rate_limit_error";
        case 504: return "timeout_error";
        default: return status >= 500 ? "api_error" : "invalid_request_error";
    }
}

void append_anthropic_error(std::string& out, const ApiError& error) {
    out.append(R"({"type":"error","error":{"type":")").append(anthropic_error_type(error.status));
    append_json_string(out += R"(","message":)", error.message);
    out += "}}\n";
}

}  // namespace

const Api& anthropic_messages() {
    using In = RequestField;
    using enum ReplyField;
    // A stream's first event has its usage under `message`. The last one may repeat or raise any count.
    static const Api api{.name = "Anthropic messages",
                         .price_prefix = "anthropic/",
                         .request = {{"model", In::model},
                                     {"max_tokens", In::max_output},
                                     {"background", In::background},
                                     {"messages/*/content/*/source/data|url|file_id", In::media},
                                     {"messages/*/content/*/content/*/source/data|url|file_id", In::media},
                                     {"messages/*/content/*/signature|data", In::encrypted},
                                     {"messages/*/content/*/content/*/encrypted_content", In::encrypted},
                                     {"cache_control", In::cache_control},
                                     {"cache_control/ttl", In::cache_lifetime},
                                     {"system|tools/*/cache_control", In::cache_control},
                                     {"system/*/cache_control/ttl", In::cache_lifetime},
                                     {"messages/*/content/*/cache_control", In::cache_control},
                                     {"messages/*/content/*/cache_control/ttl", In::cache_lifetime}},
                         .reply = {{"usage/input_tokens", input},
                                   {"usage/cache_read_input_tokens", cached_input},
                                   {"usage/cache_creation_input_tokens", cache_write},
                                   {"usage/cache_creation/ephemeral_1h_input_tokens", cache_write_1h},
                                   {"usage/output_tokens", output},
                                   {"message/usage/input_tokens", input},
                                   {"message/usage/cache_read_input_tokens", cached_input},
                                   {"message/usage/cache_creation_input_tokens", cache_write},
                                   {"message/usage/cache_creation/ephemeral_1h_input_tokens", cache_write_1h},
                                   {"message/usage/output_tokens", early_output},
                                   {"error", error},
                                   {"delta/text|thinking|partial_json", text},
                                   {"content/*/text|thinking", text}},
                         .append_error = append_anthropic_error,
                         .counts_cache_apart = true};
    return api;
}

}  // namespace headgate::llm
