// Google's generateContent, of the Gemini API and of Vertex AI.
#include "base/text.hpp"
#include "llm/api.hpp"

namespace headgate::llm {
namespace {

std::string_view google_status(unsigned status) {
    switch (status) {
        case 401: return "UNAUTHENTICATED";
        case 403: return "PERMISSION_DENIED";
        case 404: return "NOT_FOUND";
        case 429: return "RESOURCE_EXHAUSTED";
        case 504: return "DEADLINE_EXCEEDED";
        default: return status >= 500 ? "UNAVAILABLE" : "INVALID_ARGUMENT";
    }
}

void append_gemini_error(std::string& out, const ApiError& error) {
    out.append(R"({"error":{"code":)").append(std::to_string(error.status));
    append_json_string(out += R"(,"message":)", error.message);
    out.append(R"(,"status":")").append(google_status(error.status)).append("\"}}\n");
}

}  // namespace

const Api& gemini_generate() {
    using In = RequestField;
    using enum ReplyField;
    // A request may spell each name in either of protobuf's ways, and give one object in place of a list.
    static const Api api{
        .name = "Gemini generateContent",
        .price_prefix = "gemini/",
        .request = {{"generationConfig|generation_config/maxOutputTokens|max_output_tokens", In::max_output},
                    {"generationConfig/candidateCount|candidate_count", In::choices},
                    {"serviceTier|service_tier", In::service_tier},
                    {"contents/*/parts/*/inlineData|inline_data/data", In::media},
                    {"contents/*/parts/*/fileData|file_data/fileUri|file_uri", In::media},
                    {"contents/*/parts/*/functionResponse|function_response/parts/*/inlineData|inline_data/data",
                     In::media},
                    {"contents/parts/*/inlineData|inline_data/data", In::media},
                    {"contents/*/parts/*/thoughtSignature|thought_signature", In::encrypted}},
        .reply = {{"usageMetadata/promptTokenCount", input},
                  {"usageMetadata/toolUsePromptTokenCount", tool_input},
                  {"usageMetadata/cachedContentTokenCount", cached_input},
                  {"usageMetadata/candidatesTokenCount", output},
                  {"usageMetadata/thoughtsTokenCount", reasoning},
                  {"usageMetadata/promptTokensDetails/*", modality_item},
                  {"usageMetadata/promptTokensDetails/*/modality", modality},
                  {"usageMetadata/promptTokensDetails/*/tokenCount", input_by_modality},
                  {"usageMetadata/cacheTokensDetails/*", modality_item},
                  {"usageMetadata/cacheTokensDetails/*/modality", modality},
                  {"usageMetadata/cacheTokensDetails/*/tokenCount", cached_by_modality},
                  {"usageMetadata/candidatesTokensDetails/*", modality_item},
                  {"usageMetadata/candidatesTokensDetails/*/modality", modality},
                  {"usageMetadata/candidatesTokensDetails/*/tokenCount", output_by_modality},
                  {"usageMetadata/serviceTier|trafficType", service_tier},
                  {"error", error},
                  {"promptFeedback/blockReason", finish},
                  {"candidates/*/finishReason", finish},
                  {"candidates/*/content/parts/*/text", text}},
        .append_error = append_gemini_error,
        .reports_running_usage = true,
        .counts_reasoning_apart = true};
    return api;
}

}  // namespace headgate::llm
