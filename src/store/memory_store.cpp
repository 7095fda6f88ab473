#include "store/memory_store.hpp"

namespace headgate {
namespace {

using Handle = decltype(Receipt::handle);

Handle pack_handle(const Claim& claim) {
    return {std::uint64_t{claim.key.route} << 32 | claim.key.place, claim.key.check,
            static_cast<std::uint64_t>(claim.mark), static_cast<std::uint64_t>(claim.demand.member)};
}

void unpack_handle(const Handle& handle, Claim& claim) {
    claim.key = {static_cast<std::uint32_t>(handle[0]), static_cast<std::uint32_t>(handle[0] >> 32),
                 static_cast<std::uint32_t>(handle[1])};
    claim.mark = static_cast<Mark>(handle[2]);
    claim.demand.member = static_cast<Units>(handle[3]);
}

}  // namespace

bool MemoryStore::decide(Admission& admission, Instant now) {
    const Charges& charges = *admission.charges;
    if (claims_.size() < charges.size()) claims_.resize(charges.size());
    const std::span claims{claims_.data(), charges.size()};
    for (std::size_t i = 0; i < claims.size(); ++i) {
        const Charge& charge = charges[i];
        Claim& claim = claims[i];
        limits_->aim(claim, charge.limit, *charge.quota, charge.cost);
        claim.key = limits_->hasher.key(charge.key);
        claim.key_text = charge.key;
        if (claim.limit->spec().algorithm == Algorithm::distinct) {
            claim.demand.member = limits_->hasher.member(charge.member);
        }
    }

    Verdict& verdict = admission.verdict;
    verdict.result = decide_claims(claims, Intent::charge, limits_->moment(now));
    verdict.queued = false;
    verdict.outcomes.clear();
    if (verdict.result != Result::unavailable) {
        for (const Claim& claim : claims) verdict.outcomes.push_back(claim.outcome);
    }
    sum_up(verdict, charges, *limits_->specs);
    if (verdict.result != Result::allowed) return true;

    std::vector<Receipt>& receipts = admission.ticket.issue(*this);
    for (std::uint32_t i = 0; i < claims.size(); ++i) {
        if (!claims[i].charged) continue;
        receipts.push_back({i, charges[i].limit, charges[i].quota, claims[i].demand.cost, now, pack_handle(claims[i])});
    }
    return true;
}

void MemoryStore::close(const Receipt& receipt, Units cost, Instant now) const {
    const LimitSpec& spec = (*limits_->specs)[receipt.limit];
    Claim claim;
    // A slot's quota may be a wrapper's copy that is gone by now, and freeing the slot needs none.
    limits_->aim(claim, receipt.limit, spec.algorithm == Algorithm::concurrent ? Quota{} : *receipt.quota,
                 receipt.cost);
    unpack_handle(receipt.handle, claim);
    settle_claim(claim, cost, limits_->moment(now));
}

void MemoryStore::settle(const Receipt& receipt, Units cost, Instant now) {
    const Algorithm algorithm = (*limits_->specs)[receipt.limit].algorithm;
    if (algorithm == Algorithm::concurrent) return;
    close(receipt, algorithm == Algorithm::distinct ? std::min(cost, receipt.cost) : cost, now);
}

void MemoryStore::release(std::span<const Receipt> receipts, const std::optional<UpstreamSample>& /*sample*/,
                          Instant now) {
    for (const Receipt& receipt : receipts) {
        const LimitSpec& spec = (*limits_->specs)[receipt.limit];
        if (spec.algorithm == Algorithm::concurrent) {
            close(receipt, 0, now);
        } else if (!receipt.settled && tracks_unsettled(spec)) {
            close(receipt, receipt.cost, now);
        }
    }
}

void MemoryStore::refund(std::span<const Receipt> receipts, Instant now) {
    for (const Receipt& receipt : receipts) {
        if (!receipt.settled || (*limits_->specs)[receipt.limit].algorithm == Algorithm::concurrent) {
            close(receipt, 0, now);
        }
    }
}

}  // namespace headgate
