#include "replay/json_report.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace headgate {
namespace {

std::string names_of(const Decision& decision, bool (Decision::*is_listed)(std::size_t) const) {
    std::string names;
    for (std::size_t i = 0; i < decision.size(); ++i) {
        if (!(decision.*is_listed)(i)) continue;
        if (!names.empty()) names += ", ";
        append_json_string(names, decision.limit(i).name);
    }
    return names;
}

// Of the limit that refused, else of the enforced one with the smallest share left; hidden limits count too.
std::string remaining_of(const Decision& decision) {
    const Outcome* tightest = nullptr;
    const auto share_left = [](const Outcome& outcome) {
        return static_cast<double>(outcome.remaining) / static_cast<double>(std::max<Units>(outcome.limit, 1));
    };
    for (std::size_t i = 0; i < decision.size(); ++i) {
        const Outcome& outcome = decision.verdict.outcomes[i];
        if (decision.refuses(i)) return std::to_string(outcome.remaining);
        if (decision.limit(i).dry_run) continue;
        if (tightest == nullptr || share_left(outcome) < share_left(*tightest)) tightest = &outcome;
    }
    return tightest == nullptr ? "null" : std::to_string(tightest->remaining);
}

std::string retry_after_of(const Replayed& request) {
    const Duration wait = request.decision.verdict.retry_after;
    if (!request.limited()) return "0";
    return wait == never ? "null" : std::to_string(std::max<std::uint64_t>(seconds_rounded_up(wait), 1));
}

}  // namespace

void append_decision_line(std::string& out, const Replayed& request, std::string_view file) {
    const std::string_view word = request.rejected             ? "rejected"
                                  : request.limited()          ? "limited"
                                  : request.delay > Duration{} ? "delayed"
                                                               : "allowed";
    out += fmt::format(
        R"({{"line": {}, "decision": "{}", "limits": [{}], "remaining": {}, "retry_after": {}, "delay_ms": {})",
        request.record.line, word, names_of(request.decision, &Decision::refuses), remaining_of(request.decision),
        retry_after_of(request),
        request.limited() ? 0 : std::chrono::ceil<std::chrono::milliseconds>(request.delay).count());
    if (const std::string dry_runs = names_of(request.decision, &Decision::would_refuse); !dry_runs.empty()) {
        out.append(R"(, "would_limit": [)").append(dry_runs).append("]");
    }
    if (!file.empty()) append_json_string(out += R"(, "file": )", file);
    out += "}\n";
}

std::string json_report(const Summary& summary, const LimitSpecs& specs) {
    const LogFlaws& flaws = summary.flaws;
    std::string out =
        fmt::format(R"({{"requests": {}, "allowed": {}, "limited": {}, "skipped_lines": {})", summary.requests,
                    summary.allowed, summary.limited, flaws.unreadable.count + flaws.late.count);
    for (const auto& [name, count] :
         {std::pair{"delayed", summary.delayed}, {"rejected", summary.rejected}, {"late_lines", flaws.late.count}}) {
        if (count > 0) out += fmt::format(R"(, "{}": {})", name, count);
    }
    std::string formats;
    for (std::size_t i = 0; i < log_format_names.size(); ++i) {
        if (summary.formats.seen[i])
            formats.append(formats.empty() ? "" : ",").append(log_format_names[i].for_programs);
    }
    out += fmt::format(R"(, "format": "{}", "limits": [)", formats);
    for (std::size_t i = 0; i < specs.size(); ++i) {
        const LimitSummary& limit = summary.limits[i];
        append_json_string(out += i == 0 ? R"({"name": )" : R"(, {"name": )", specs[i].name);
        out += fmt::format(R"(, "matched": {}, "limited": {}, "keys": {}, "keys_limited": {})", limit.matched,
                           limit.limited, limit.clients.clients(), limit.clients.clients_refused());
        if (limit.clients.is_estimate()) out += R"(, "keys_estimated": true)";
        if (!limit.not_judged.empty()) append_json_string(out += R"(, "not_judged": )", limit.not_judged);
        out += '}';
    }
    return out + "]}\n";
}

}  // namespace headgate
