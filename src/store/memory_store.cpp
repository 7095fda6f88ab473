#include "store/memory_store.hpp"

namespace headgate {
namespace {

using Handle = decltype(Receipt::handle);

void pack_handle(const Bid& bid, Handle& handle) {
    handle[0] = std::uint64_t{bid.key.route} << 32 | bid.key.place;
    handle[1] = bid.key.check;
    handle[2] = static_cast<std::uint64_t>(bid.mark);
    handle[3] = static_cast<std::uint64_t>(bid.demand.member);
}

void unpack_handle(const Handle& handle, Bid& bid) {
    bid.key = {static_cast<std::uint32_t>(handle[0]), static_cast<std::uint32_t>(handle[0] >> 32),
               static_cast<std::uint32_t>(handle[1])};
    bid.mark = static_cast<Mark>(handle[2]);
    bid.demand.member = static_cast<Units>(handle[3]);
}

}  // namespace

bool MemoryStore::decide(Admission& admission, Instant now) {
    const Charges& charges = *admission.charges;
    if (bids_.size() < charges.size()) bids_.resize(charges.size());
    const std::span bids{bids_.data(), charges.size()};
    for (std::size_t i = 0; i < bids.size(); ++i) {
        const Charge& charge = charges[i];
        Bid& bid = bids[i];
        limits_->aim(bid, charge.limit, *charge.quota, charge.cost);
        bid.key = limits_->hasher.key(charge.key);
        bid.key_text = charge.key;
        if (bid.limit->spec().algorithm == Algorithm::distinct) {
            bid.demand.member = limits_->hasher.member(charge.member);
        }
    }

    Verdict& verdict = admission.verdict;
    verdict.result = decide_bids(bids, Intent::charge, limits_->moment(now));
    verdict.queued = false;
    verdict.outcomes.clear();
    if (verdict.result != Result::unavailable) {
        for (const Bid& bid : bids) verdict.outcomes.push_back(bid.outcome);
    }
    sum_up(verdict, charges, *limits_->specs);
    if (verdict.result != Result::allowed) return true;

    std::vector<Receipt>& receipts = admission.ticket.issue(*this);
    for (std::uint32_t i = 0; i < bids.size(); ++i) {
        if (!bids[i].charged) continue;
        Receipt& receipt = receipts.emplace_back();
        receipt.charge = i;
        receipt.limit = charges[i].limit;
        receipt.quota = charges[i].quota;
        receipt.cost = bids[i].demand.cost;
        receipt.charged_at = now;
        pack_handle(bids[i], receipt.handle);
    }
    return true;
}

void MemoryStore::close(const Receipt& receipt, Units cost, Instant now) const {
    const LimitSpec& spec = (*limits_->specs)[receipt.limit];
    Bid bid;
    // A slot's quota may be a wrapper's copy that is gone by now, and freeing the slot needs none.
    limits_->aim(bid, receipt.limit, spec.algorithm == Algorithm::concurrent ? Quota{} : *receipt.quota, receipt.cost);
    unpack_handle(receipt.handle, bid);
    settle_bid(bid, cost, limits_->moment(now));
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
