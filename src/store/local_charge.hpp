#pragma once

#include <span>
#include <string_view>

#include "limit/charges.hpp"
#include "store/local_limit.hpp"

namespace headgate {

// One charge with its key hashed, on its way through a decision in memory.
struct LocalCharge {
    const LocalLimit* limit = nullptr;
    const WindowCounter* counter = nullptr;
    Demand demand;
    KeyHash key;
    // Kept only if the key gets banned.
    std::string_view key_text;

    // The answer.
    Outcome outcome;
    bool charged = false;
    bool newly_banned = false;
    Mark mark = 0;

    // Used while the decision runs.
    Shard* shard = nullptr;
    KeyEntry* entry = nullptr;
    Assessment assessment;
    bool key_reserved = false;
    int evictions = 0;
};

// Charges every charge or none, atomically among all threads. No two charges are for one limit.
// With `inspect` nothing is charged, since the request is refused elsewhere; a refusal here still bans.
[[nodiscard]] Result decide_locally(std::span<LocalCharge> charges, Intent intent, Moment now);

// Makes `cost` the final cost of a charge that was charged. Slots are freed by a cost of zero.
void settle_locally(const LocalCharge& charge, Units cost, Moment now);

// Takes note of a decision made elsewhere, where `remaining` was left. It charges the charge's cost as far as that
// fits, and more if this counter would otherwise have more left; the charge's cost becomes what a refund may return.
void mirror_locally(LocalCharge& charge, Units remaining, Moment now);

// How the charge's counter stands, changing nothing. A ban shows in `banned` and `retry_after`.
[[nodiscard]] Outcome read_locally(const LocalCharge& charge, Moment now);

[[nodiscard]] Units spent_on(const LocalCharge& charge, Moment now);

// Whether a charge stays open, and must be settled even at the cost that it has.
[[nodiscard]] inline bool tracks_unsettled(const LimitSpec& spec) {
    return spec.counts_by_status && spec.ban > Duration{};
}

}  // namespace headgate
