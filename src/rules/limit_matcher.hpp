#pragma once

#include <optional>
#include <span>

#include "rules/match_context.hpp"
#include "rules/rule_evaluator.hpp"
#include "rules/rules.hpp"

namespace headgate {

// How one limit stands to one request.
struct MatchResult {
    enum class Kind {
        charged,
        inactive,
        preflight,
        unmatched,
        excepted,
        unlimited,
        // It lacks `attribute`, and `missing` says to skip it or to reject it.
        skipped,
        lacking,
        // It has two values for `attribute`.
        ambiguous,
    };

    Kind kind = Kind::charged;
    const Attribute* attribute = nullptr;
};

// Puts one request after another to the rules, limit by limit. Both RuleEvaluator and `explain` go through it.
class LimitMatcher {
public:
    explicit LimitMatcher(const Rules& rules) : rules_{rules}, subject_{rules.clients} {}

    // Starts on a request, and returns the server that takes it.
    std::optional<std::size_t> begin(const EvaluationInput& input);
    // The limits that may apply, in the order of the file.
    std::span<const LimitIndex> candidates();
    // Adds the limit's charge, if it makes one.
    MatchResult assess(LimitIndex limit, Charges& charges);
    // Appends the attribute's part of a key. The address stands in where the request lacks it.
    void append_part_or_address(std::string& key, const Attribute& attribute);

    [[nodiscard]] MatchContext& subject() { return subject_; }

private:
    MatchResult::Kind select(const LimitRule& rule);
    MatchResult append_part(std::string& key, const Attribute& attribute, Missing missing);
    QuotaChoice choose_quota(const LimitRule& rule);
    Units price(const Cost& cost);
    const std::string& plan() { return subject_.get(rules_.clients.attributes[AttributeKind::plan]).first(); }

    const Rules& rules_;
    MatchContext subject_;
    WallTime now_;
    bool is_preflight_ = false;
    std::vector<LimitIndex> candidates_;
    std::string sent_path_;
    std::string key_;
    std::string member_;
};

// A count as requests and replies write it: `12`, `12.0`, `1e3`. Rounded up, and at most `max_amount`.
[[nodiscard]] std::optional<Units> parse_units(std::string_view text);

}  // namespace headgate
