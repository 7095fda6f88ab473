#pragma once

#include <span>
#include <string_view>

#include "store/local_limit.hpp"

namespace headgate {

// One charge with its key hashed, on its way through a decision in memory.
struct Claim {
    const LocalLimit* limit = nullptr;
    const Gauge* gauge = nullptr;
    Demand demand;
    KeyHash key;
    // Kept only if the key gets banned.
    std::string_view key_text;

    // The answer.
    Outcome outcome;
    bool charged = false;
    Mark mark = 0;

    // Used while the decision runs.
    Shard* shard = nullptr;
    KeyEntry* entry = nullptr;
    Assessment assessment;
    bool key_reserved = false;
};

// With `inspect` nothing is charged, since the request is refused elsewhere; a refusal here still bans.
enum class Intent { charge, inspect };

// Charges every claim or none, atomically among all threads. No two claims are for one limit.
[[nodiscard]] Result decide_claims(std::span<Claim> claims, Intent intent, Moment now);

// Makes `cost` the final cost of a claim that was charged. Slots are freed by a cost of zero.
void settle_claim(const Claim& claim, Units cost, Moment now);

// Takes note of a decision made elsewhere, where `remaining` was left. It charges the claim's cost as far as that
// fits, and more if this counter would otherwise have more left; the claim's cost becomes what a refund may return.
void mirror_claim(Claim& claim, Units remaining, Moment now);

// How the claim's counter stands, changing nothing. A ban shows in `banned` and `retry_after`.
[[nodiscard]] Outcome read_claim(const Claim& claim, Moment now);

// Whether a charge stays open, and must be settled even at the cost that it has.
[[nodiscard]] inline bool tracks_unsettled(const LimitSpec& spec) {
    return spec.counts_by_status && spec.ban > Duration{};
}

}  // namespace headgate
