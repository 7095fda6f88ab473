#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "message/head.hpp"
#include "rules/evaluation.hpp"

namespace headgate {

// The compiled `clients`, `limits` and server matches. Immutable, and shared by all threads.
class Rules;
struct RecordedIdentity;

struct EvaluationInput {
    const RequestHead& head;
    // The other end of the connection, or whom its PROXY header names.
    IpAddress peer;
    Instant now;
    // The whole body, once it was asked for; empty from the start where the request has none.
    std::optional<std::string_view> body;
    // Whether to work out the whole Sender even where no limit needs it.
    bool describe_sender = false;
    // For a request from a log: who the log says sent it.
    const RecordedIdentity* recorded = nullptr;
    // By LimitIndex: those to leave out, since the log cannot tell what they need.
    const std::vector<bool>* left_out = nullptr;
};

// Turns requests into charges. One for each thread: it keeps scratch space and caches.
class RuleEvaluator {
public:
    explicit RuleEvaluator(std::shared_ptr<const Rules> rules);
    ~RuleEvaluator();

    void evaluate(const EvaluationInput& input, Evaluation& evaluation);

    [[nodiscard]] bool is_trusted_proxy(const IpAddress& peer) const;
    // Appends `target` for a log, with the credentials in it replaced by their fingerprints.
    void append_safe_target(std::string& out, std::string_view target) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace headgate
