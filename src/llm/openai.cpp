// OpenAI's APIs, which Azure and most self-hosted servers also speak.
#include "base/text.hpp"
#include "llm/api.hpp"

namespace headgate::llm {
namespace {

void append_openai_error(std::string& out, const ApiError& error) {
    std::string_view kind = R"("invalid_request_error","code":null)";
    if (error.status == 401) kind = R"("invalid_request_error","code":"invalid_api_key")";
    if (error.status == 429) kind = R"("rate_limit_error","code":"rate_limit_exceeded")";
    if (error.is_quota_spent) kind = R"("insufficient_quota","code":"insufficient_quota")";
    if (error.status >= 500) kind = R"("server_error","code":null)";
    append_json_string(out += R"({"error":{"message":)", error.message);
    out.append(R"(,"param":null,"type":)").append(kind).append("}}\n");
}

JsonPath completion_reply() {
    using enum ReplyField;
    return {{"usage/prompt_tokens", input},
            {"usage/prompt_tokens_details/cached_tokens", cached_input},
            {"usage/prompt_tokens_details/cache_write_tokens", cache_write},
            {"usage/prompt_tokens_details/audio_tokens", audio_input},
            {"usage/completion_tokens", output},
            {"usage/completion_tokens_details/reasoning_tokens", reasoning},
            {"usage/completion_tokens_details/audio_tokens", audio_output},
            {"usage/total_tokens", total},
            {"service_tier", service_tier},
            {"error", error},
            {"choices/*", choice},
            {"choices/*/finish_reason", finish},
            {"choices/*/text", text},
            {"choices/*/delta|message/content|refusal|reasoning|reasoning_content", text},
            {"choices/*/delta/audio/transcript", text},
            {"choices/*/delta/function_call/name|arguments", text},
            {"choices/*/delta/tool_calls/*/function|custom/name|arguments|input", text}};
}

}  // namespace

const Api& openai_chat() {
    using enum RequestField;
    static const Api api{.name = "OpenAI chat completions",
                         .price_prefix = "openai/",
                         .request = {{"model", model},
                                     {"max_tokens|max_completion_tokens", max_output},
                                     {"n|best_of", choices},
                                     {"stream", stream},
                                     {"stream_options", stream_options},
                                     {"stream_options/include_usage", include_usage},
                                     {"background", background},
                                     {"service_tier", service_tier},
                                     {"messages/*/content/*/image_url", media},
                                     {"messages/*/content/*/image_url/url", media},
                                     {"messages/*/content/*/input_audio/data", media},
                                     {"messages/*/content/*/file/file_data|file_id", media}},
                         .reply = completion_reply(),
                         .append_error = append_openai_error,
                         .streams_usage_on_request = true,
                         .reports_running_usage = true,
                         .caches_unasked = true};
    return api;
}

const Api& openai_completions() {
    using enum RequestField;
    static const Api api{.name = "OpenAI completions",
                         .price_prefix = "openai/",
                         .request = {{"model", model},
                                     {"max_tokens", max_output},
                                     {"n|best_of", choices},
                                     {"prompt/*", prompt},
                                     {"stream", stream},
                                     {"stream_options", stream_options},
                                     {"stream_options/include_usage", include_usage},
                                     {"background", background}},
                         .reply = completion_reply(),
                         .append_error = append_openai_error,
                         .streams_usage_on_request = true,
                         .reports_running_usage = true};
    return api;
}

const Api& openai_responses() {
    using In = RequestField;
    using enum ReplyField;
    // A stream's last event has the whole reply under `response`.
    static const Api api{.name = "OpenAI responses",
                         .price_prefix = "openai/",
                         .request = {{"model", In::model},
                                     {"max_output_tokens", In::max_output},
                                     {"background", In::background},
                                     {"service_tier", In::service_tier},
                                     {"input/*/content|output/*/image_url|file_data|file_id|file_url", In::media},
                                     {"input/*/content/*/input_audio/data", In::media},
                                     {"input/*/output/image_url|file_id", In::media},
                                     {"input/*/result", In::media},
                                     {"input/*/encrypted_content", In::encrypted}},
                         .reply = {{"usage/input_tokens", input},
                                   {"usage/input_tokens_details/cached_tokens", cached_input},
                                   {"usage/input_tokens_details/cache_write_tokens", cache_write},
                                   {"usage/output_tokens", output},
                                   {"usage/output_tokens_details/reasoning_tokens", reasoning},
                                   {"service_tier", service_tier},
                                   {"response/usage/input_tokens", input},
                                   {"response/usage/input_tokens_details/cached_tokens", cached_input},
                                   {"response/usage/input_tokens_details/cache_write_tokens", cache_write},
                                   {"response/usage/output_tokens", output},
                                   {"response/usage/output_tokens_details/reasoning_tokens", reasoning},
                                   {"response/service_tier", service_tier},
                                   {"delta", text},
                                   {"output/*/arguments|input", text},
                                   {"output/*/content|summary/*/text|refusal", text}},
                         .append_error = append_openai_error,
                         .caches_unasked = true};
    return api;
}

const Api& openai_embeddings() {
    static const Api api{.name = "OpenAI embeddings",
                         .price_prefix = "openai/",
                         .request = {{"model", RequestField::model}},
                         .reply = {{"usage/prompt_tokens", ReplyField::input},  //
                                   {"usage/total_tokens", ReplyField::total}},
                         .append_error = append_openai_error,
                         .generates = false};
    return api;
}

}  // namespace headgate::llm
