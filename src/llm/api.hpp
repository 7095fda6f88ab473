#pragma once

#include <string>
#include <string_view>

#include "llm/json_paths.hpp"

namespace headgate::llm {

// What a place in a request's JSON means.
enum class RequestField : JsonPath::Field {
    model = 1,
    max_output,
    choices,
    // One of several prompts, each of which gets its own choices.
    prompt,
    stream,
    stream_options,
    include_usage,
    background,
    service_tier,
    // Base64, a URL or the id of a file.
    media,
    // Earlier reasoning, which the client hands back.
    encrypted,
    cache_control,
    cache_lifetime,
};

// What a place in a reply's JSON, or in one event's, means.
enum class ReplyField : JsonPath::Field {
    // Counts of tokens. Several events may give one, and the largest holds.
    input = 1,
    // Input that `input` leaves out.
    tool_input,
    cached_input,
    cache_write,
    // A part of `cache_write`.
    cache_write_1h,
    audio_input,
    output,
    // What the first event says of the output, which is only a beginning.
    early_output,
    reasoning,
    audio_output,
    total,

    // Gemini lists counts by modality: each item has these two members, in either order.
    modality_item,
    modality,
    input_by_modality,
    cached_by_modality,
    output_by_modality,

    // Generated text, for the estimate.
    text,
    choice,
    // A choice has ended, unless the value is null.
    finish,
    error,
    service_tier,
};

// Why the gateway answers a call itself.
struct ApiError {
    unsigned status = 0;
    std::string_view message;
    // The wait is too long to retry.
    bool is_quota_spent = false;
};

// One API's wire format.
struct Api {
    std::string_view name;
    // How LiteLLM's file begins the names of this provider's models, where it does.
    std::string_view price_prefix;
    JsonPath request;
    JsonPath reply;
    void (*append_error)(std::string& out, const ApiError& error);

    bool generates = true;
    // A stream reports its usage only if `stream_options.include_usage` asks for it.
    bool streams_usage_on_request = false;
    // Any event may report the usage so far, so that it is final only when every choice has ended.
    bool reports_running_usage = false;
    // The count of input leaves out the tokens that were read from the cache or written to it.
    bool counts_cache_apart = false;
    // The count of output leaves out the reasoning.
    bool counts_reasoning_apart = false;
    // The provider may write to its cache, at that price, without being asked to.
    bool caches_unasked = false;
};

// In openai.cpp.
const Api& openai_chat();
const Api& openai_completions();
const Api& openai_responses();
const Api& openai_embeddings();
// In anthropic.cpp.
const Api& anthropic_messages();
// In gemini.cpp.
const Api& gemini_generate();

}  // namespace headgate::llm
