#include "message/limit_headers.hpp"

#include <algorithm>
#include <optional>

namespace headgate {
namespace {

bool is_shown(const Decision& decision, std::size_t i) {
    return decision.refuses(i) || (decision.limit(i).advertise && !decision.limit(i).dry_run);
}

bool has_smaller_share_left(const Outcome& a, const Outcome& b) {
    return static_cast<__int128>(a.remaining) * b.limit < static_cast<__int128>(b.remaining) * a.limit;
}

// The first limit that refused, else the advertised one with the smallest share left.
std::optional<std::size_t> most_pressing(const Decision& decision) {
    const std::vector<Outcome>& outcomes = decision.verdict.outcomes;
    std::optional<std::size_t> chosen;
    for (std::size_t i = 0; i < decision.size(); ++i) {
        if (decision.refuses(i)) return i;
        if (is_shown(decision, i) && (!chosen || has_smaller_share_left(outcomes[i], outcomes[*chosen]))) chosen = i;
    }
    return chosen;
}

// For a limit that refused, a client that goes by the reset alone must not come back too early.
Duration until_reset(const Decision& decision, std::size_t i, Instant now) {
    const Outcome& outcome = decision.verdict.outcomes[i];
    const bool can_wait = !outcome.allowed && outcome.retry_after != never;
    const Duration reset = can_wait ? std::max(outcome.reset, outcome.retry_after) : outcome.reset;
    return reset == never ? Duration{} : reset - (now.steady - decision.at.steady);
}

// An sf-string of RFC 9651, which holds printable ASCII only.
void append_structured_string(std::string& out, std::string_view text) {
    out += '"';
    for (const char c : text) {
        if (c == '"' || c == '\\') out += '\\';
        out += c >= ' ' && c <= '~' ? c : '?';
    }
    out += '"';
}

void append_item(std::string& list, std::string_view name) {
    if (!list.empty()) list += ", ";
    append_structured_string(list, name);
}

}  // namespace

void LimitHeaders::prepare(const LimitHeaderStyle& style, const Decision& decision, Instant now) {
    clear();
    if (style.x_ratelimit || style.epoch) prepare_x_ratelimit(style.epoch, decision, now);
    if (style.ietf) prepare_ietf(decision, now);
}

void LimitHeaders::prepare_x_ratelimit(bool as_epoch, const Decision& decision, Instant now) {
    const std::optional<std::size_t> shown = most_pressing(decision);
    if (!shown) return;
    has_x_ratelimit_ = true;
    const Outcome& outcome = decision.verdict.outcomes[*shown];
    limit_.set(static_cast<std::uint64_t>(outcome.limit));
    remaining_.set(static_cast<std::uint64_t>(outcome.remaining));
    // The instant as the store saw it, so that the end of an aligned window comes out as the whole second it is.
    const auto decided_at = std::chrono::floor<std::chrono::microseconds>(decision.at.wall.time_since_epoch());
    const Duration reset = until_reset(decision, *shown, as_epoch ? decision.at : now);
    reset_.set(seconds_rounded_up(as_epoch ? decided_at + reset : reset));
}

void LimitHeaders::prepare_ietf(const Decision& decision, Instant now) {
    policies_.clear();
    standings_.clear();
    for (std::size_t i = 0; i < decision.size(); ++i) {
        const LimitSpec& limit = decision.limit(i);
        const bool is_rate = limit.algorithm != Algorithm::concurrent && limit.algorithm != Algorithm::distinct;
        if (!is_rate || !is_shown(decision, i)) continue;
        const Quota& quota = *decision.charges[i].quota;
        append_item(policies_, limit.name);
        policies_.append(";q=").append(Digits{static_cast<std::uint64_t>(quota.amount)});
        policies_.append(";w=").append(Digits{seconds_rounded_up(quota.window.length)});
        append_item(standings_, limit.name);
        standings_.append(";r=").append(Digits{static_cast<std::uint64_t>(decision.verdict.outcomes[i].remaining)});
        standings_.append(";t=").append(Digits{seconds_rounded_up(until_reset(decision, i, now))});
    }
    has_ietf_ = !policies_.empty();
}

void LimitHeaders::add_to(Fields& fields) const {
    if (has_x_ratelimit_) {
        fields.add("X-RateLimit-Limit", limit_, FieldId::x_ratelimit);
        fields.add("X-RateLimit-Remaining", remaining_, FieldId::x_ratelimit);
        fields.add("X-RateLimit-Reset", reset_, FieldId::x_ratelimit);
    }
    if (has_ietf_) {
        fields.add("RateLimit-Policy", policies_, FieldId::ratelimit);
        fields.add("RateLimit", standings_, FieldId::ratelimit);
    }
}

}  // namespace headgate
