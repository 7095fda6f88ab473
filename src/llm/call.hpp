#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "llm/usage.hpp"
#include "message/head.hpp"

namespace headgate::llm {

struct Api;

// Replaces `size` bytes at `offset` of a request's body. The text is a literal.
struct BodyEdit {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string_view text;
};

// What a request asks of a model.
struct Call {
    // Null for a path of no known API.
    const Api* api = nullptr;
    // It cannot generate anything: it is no POST, or only counts tokens.
    bool is_free = false;
    bool counts_tokens = false;
    // Why its cost cannot be known, as a sentence for the client; empty if it can.
    std::string problem;
    // In lower case; empty if it names none, or none that can be trusted.
    std::string model;
    bool is_azure_deployment = false;

    Units input_estimate = 0;
    // The dearest kind that its input may be billed as.
    TokenKind input_kind = TokenKind::input;
    // For each choice; unset if it states none.
    std::optional<Units> max_output;
    Units choices = 1;
    ServiceTier tier = ServiceTier::standard;
    // Makes a stream report its usage, where the client did not ask for that.
    std::optional<BodyEdit> usage_request;

    [[nodiscard]] bool needs_body() const { return (!is_free || counts_tokens) && problem.empty(); }
};

// Starts `call` afresh with all that the head tells.
void read_call_head(const RequestHead& head, std::string_view normalised_path, Call& call);

// The API whose shape the gateway's own errors take on this path; null if there is none.
[[nodiscard]] const Api* api_of_path(std::string_view path);

// As requests and replies name it.
[[nodiscard]] ServiceTier service_tier_named(std::string_view name);

}  // namespace headgate::llm
