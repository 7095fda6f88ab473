#include "llm/call.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"
#include "identity/url_text.hpp"
#include "llm/api.hpp"
#include "llm/json_reader.hpp"

namespace headgate::llm {
namespace {

struct PathEnding {
    std::string_view text;
    const Api& (*api)();
    bool only_counts = false;
};

constexpr std::array<PathEnding, 11> path_endings{{{"/chat/completions", openai_chat},
                                                   {"/completions", openai_completions},
                                                   {"/responses", openai_responses},
                                                   {"/embeddings", openai_embeddings},
                                                   {"/messages", anthropic_messages},
                                                   {":generateContent", gemini_generate},
                                                   {":streamGenerateContent", gemini_generate},
                                                   {"/responses/input_tokens", openai_responses, true},
                                                   {"/messages/count_tokens", anthropic_messages, true},
                                                   {":countTokens", gemini_generate, true},
                                                   {":computeTokens", gemini_generate, true}}};

// What one spelling of a path names.
struct NamedCall {
    const PathEnding* ending = nullptr;
    // Empty where the body names it.
    std::string_view model;
};

NamedCall read_call_path(std::string_view path) {
    for (const PathEnding& ending : path_endings) {
        if (path.size() < ending.text.size()) continue;
        const std::string_view before = path.substr(0, path.size() - ending.text.size());
        if (!equals_ignoring_case(path.substr(before.size()), ending.text)) continue;
        const std::string_view segment = before.substr(before.rfind('/') + 1);
        const bool is_deployment = before.substr(0, before.size() - segment.size()).ends_with("/deployments/");
        return {&ending, is_deployment || ending.text.front() == ':' ? segment : std::string_view{}};
    }
    return {};
}

// Google's servers take the method from this field.
bool may_be_post(const RequestHead& head) {
    return equals_ignoring_case(head.method, "POST") || head.fields.find("x-http-method-override");
}

}  // namespace

void read_call_head(const RequestHead& head, std::string_view normalised_path, Call& call) {
    std::string model = std::move(call.model);
    model.clear();
    call = {.model = std::move(model)};
    const NamedCall sent = read_call_path(head.path());
    const NamedCall normal = read_call_path(normalised_path);
    if (sent.ending != nullptr) call.api = &sent.ending->api();
    append_decoded(call.model, sent.model, Plus::literal);
    for (char& c : call.model) c = to_lower(c);
    call.is_azure_deployment = !sent.model.empty() && sent.ending->text.front() == '/';

    // Clients that offer h2c are answered in HTTP/1, as if they had not.
    if (head.fields.has(FieldId::upgrade) && !equals_ignoring_case(*head.fields.find(FieldId::upgrade), "h2c")) {
        call.problem = "What passes after an upgrade cannot be metered.";
    } else if (!may_be_post(head)) {
        call.is_free = true;
    } else if (sent.ending != normal.ending || call.model != normal.model) {
        call.problem = "The path names different calls as sent and as normalised.";
    } else if (sent.ending == nullptr) {
        call.problem = "A POST to this path cannot be metered, since it is of no known model API.";
    } else if (call.model.size() > max_kept_text) {
        call.problem = "The name of the model is too long.";
    } else {
        call.is_free = call.counts_tokens = sent.ending->only_counts;
    }
    if (!call.problem.empty()) call.model.clear();
}

const Api* api_of_path(std::string_view path) {
    const PathEnding* ending = read_call_path(path).ending;
    return ending != nullptr ? &ending->api() : nullptr;
}

ServiceTier service_tier_named(std::string_view name) {
    if (list_contains("priority,fast,on_demand_priority", name)) return ServiceTier::priority;
    return list_contains("flex,on_demand_flex", name) ? ServiceTier::flex : ServiceTier::standard;
}

}  // namespace headgate::llm
