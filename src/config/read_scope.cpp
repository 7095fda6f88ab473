#include <absl/time/time.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/limit_draft.hpp"
#include "config/read_selector.hpp"

namespace headgate {
namespace {

WallTime read_moment(const Setting& value) {
    std::string text = value.text();
    constexpr std::size_t date_length = 10;
    if (text.size() > date_length && text[date_length] == ' ') text[date_length] = 'T';
    absl::Time time;
    std::string ignored;
    if (!absl::ParseTime(absl::RFC3339_full, text, &time, &ignored)) {
        throw BadInput{
            "`{}` is not a time with its zone; write it as 2030-11-29T00:00:00Z or 2030-11-29T00:00:00+01:00",
            value.text()};
    }
    // Saturates, so `9999-12-31T23:59:59Z` is as good as never.
    return WallTime{Duration{absl::ToUnixNanos(time)}};
}

void read_active(const Setting& map, LimitRule& rule) {
    const Section section{map, {"from", "until"}};
    section.read("from", [&](const Setting& value) { rule.active_from = read_moment(value); });
    section.read("until", [&](const Setting& value) {
        rule.active_until = read_moment(value);
        if (rule.active_until <= rule.active_from) throw BadInput{"`until` is not after `from`; swap or correct them"};
    });
}

void read_per(const Setting& list, LimitDraft& limit, Vocabulary& vocabulary) {
    std::size_t count = 0;
    bool is_global = false;
    list.each([&](const Setting& item) {
        ++count;
        is_global |= item.is("global");
        if (item.is("global")) return;
        const Attribute attribute = vocabulary.attribute(item);
        const auto same = [&](const Attribute& other) { return other.slot == attribute.slot; };
        if (std::any_of(limit.rule.per.begin(), limit.rule.per.end(), same)) {
            throw BadInput{"`{}` is repeated; keep one of them", attribute.spelling};
        }
        limit.spec.keyed_by += (limit.rule.per.empty() ? "" : ",") + attribute.spelling;
        limit.rule.per.push_back(attribute);
    });
    if (is_global && count > 1) throw BadInput{"`global` is one counter for everyone; write it alone, or remove it"};
    if (is_global) limit.spec.keyed_by = "global";
}

bool names_options(const Clause& clause) {
    return std::any_of(clause.begin(), clause.end(), [](const Condition& condition) {
        return condition.attribute.kind == AttributeKind::method && condition.values.contains("OPTIONS");
    });
}

void collect_parameter_paths(const Selector& selector, std::vector<PathPattern>& paths) {
    const auto is_parameter = [](const PathShape::Segment& segment) { return !segment.parameter.empty(); };
    for (const Clause& clause : selector) {
        for (const Condition& condition : clause) {
            std::copy_if(condition.paths.begin(), condition.paths.end(), std::back_inserter(paths),
                         [&](const PathPattern& pattern) {
                             return std::any_of(pattern.as_sent.segments.begin(), pattern.as_sent.segments.end(),
                                                is_parameter);
                         });
        }
    }
}

}  // namespace

void read_scope(const Section& section, LimitDraft& limit, Vocabulary& vocabulary) {
    LimitRule& rule = limit.rule;
    section.require("per", "ip", [&](const Setting& value) { read_per(value, limit, vocabulary); });
    section.read("missing", [&](const Setting& value) {
        rule.missing = value.choose<Missing>({"ip", "skip", "reject"});
    });
    section.read("match", [&](const Setting& value) { rule.match = read_selector(value, vocabulary); });
    section.read("except", [&](const Setting& value) { rule.except = read_selector(value, vocabulary); });
    section.read("active", [&](const Setting& value) { read_active(value, rule); });
    rule.counts_preflights = rule.match.empty() || std::any_of(rule.match.begin(), rule.match.end(), names_options);
    collect_parameter_paths(rule.match, rule.parameter_paths);
    collect_parameter_paths(rule.except, rule.parameter_paths);
}

}  // namespace headgate
