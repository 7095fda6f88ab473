#include "store/memory_store.hpp"

namespace headgate {
namespace {

using Handle = decltype(Receipt::handle);

void pack_handle(const LocalCharge& local, Handle& handle) {
    handle[0] = std::uint64_t{local.key.route} << 32 | local.key.place;
    handle[1] = local.key.check;
    handle[2] = static_cast<std::uint64_t>(local.mark);
    handle[3] = static_cast<std::uint64_t>(local.demand.member);
}

void unpack_handle(const Handle& handle, LocalCharge& local) {
    local.key = {static_cast<std::uint32_t>(handle[0]), static_cast<std::uint32_t>(handle[0] >> 32),
                 static_cast<std::uint32_t>(handle[1])};
    local.mark = static_cast<Mark>(handle[2]);
    local.demand.member = static_cast<Units>(handle[3]);
}

}  // namespace

bool MemoryStore::decide(Admission& admission, Instant now) {
    const Charges& charges = *admission.charges;
    if (locals_.size() < charges.size()) locals_.resize(charges.size());
    const std::span locals{locals_.data(), charges.size()};
    for (std::size_t i = 0; i < locals.size(); ++i) {
        const Charge& charge = charges[i];
        LocalCharge& local = locals[i];
        limits_->prepare(local, charge.limit, *charge.quota, charge.cost);
        local.key = limits_->hasher.key(charge.key);
        local.key_text = charge.key;
        if (local.limit->spec().algorithm == Algorithm::distinct) {
            local.demand.member = limits_->hasher.member(charge.member);
        }
    }

    Verdict& verdict = admission.verdict;
    verdict.result = decide_locally(locals, Intent::charge, limits_->moment(now));
    verdict.queued = false;
    verdict.outcomes.clear();
    if (verdict.result != Result::unavailable) {
        for (const LocalCharge& local : locals) verdict.outcomes.push_back(local.outcome);
    }
    sum_up(verdict, charges, *limits_->specs);
    if (verdict.result != Result::allowed) return true;

    std::vector<Receipt>& receipts = admission.ticket.issue(*this);
    for (std::uint32_t i = 0; i < locals.size(); ++i) {
        if (!locals[i].charged) continue;
        Receipt& receipt = receipts.emplace_back();
        receipt.charge = i;
        receipt.limit = charges[i].limit;
        receipt.quota = charges[i].quota;
        receipt.cost = locals[i].demand.cost;
        receipt.charged_at = now;
        pack_handle(locals[i], receipt.handle);
    }
    return true;
}

void MemoryStore::close(const Receipt& receipt, Units cost, Instant now) const {
    const LimitSpec& spec = (*limits_->specs)[receipt.limit];
    LocalCharge local;
    // A slot's quota may be a wrapper's copy that is gone by now, and freeing the slot needs none.
    limits_->prepare(local, receipt.limit, spec.algorithm == Algorithm::concurrent ? Quota{} : *receipt.quota,
                     receipt.cost);
    unpack_handle(receipt.handle, local);
    settle_locally(local, cost, limits_->moment(now));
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
