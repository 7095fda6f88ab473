#pragma once

#include "redis/portion.hpp"
#include "store/store.hpp"

namespace headgate {

class RedisWorker;

// One request in the Redis store, from its question until its ticket is spent. Each part is reserved where it is
// counted: in memory, from a lease, or by one script for each Cluster slot. If any refuses, the rest are given back.
class SharedDecision final : public Ledger {
public:
    // For each limit, its rules by window; none where each node counts alone.
    struct Rulebook {
        std::shared_ptr<const LocalLimits> limits;
        std::vector<std::vector<std::shared_ptr<const SharedRule>>> rules;
    };

    explicit SharedDecision(RedisWorker& worker) : worker_{worker} {}

    // As Store::decide.
    [[nodiscard]] bool begin(std::shared_ptr<const Rulebook> rulebook, Admission& admission, Instant now);
    [[nodiscard]] const Admission* awaited_by() const { return admission_; }
    void cancel() { admission_ = nullptr; }

private:
    using Source = Portion::Source;

    [[nodiscard]] std::span<Portion> portions() { return {portions_.data(), portion_count_}; }
    [[nodiscard]] Intent intent();
    [[nodiscard]] Moment moment(Instant now) const { return rulebook_->limits->moment(now); }

    void prepare(Portion& portion, const Charge& charge);
    void reserve(Instant now);
    template <class Predicate>
    void decide_in_memory(Predicate is_chosen, Instant now);
    void ask_redis(std::size_t first);
    void take_answers(std::size_t first, std::span<const RedisAnswer> answers);
    void take_part();

    void conclude(Instant now);
    void apply_failure_policy(Instant now);
    void write_verdict(Result result, Instant now);
    // Makes `cost` the portion's final cost.
    void close(Portion& portion, Units cost, Instant now);
    void retire();

    void settle(const Receipt& receipt, Units cost, Instant now) override;
    void release(std::span<const Receipt> receipts, const std::optional<UpstreamSample>& sample, Instant now) override;
    void refund(std::span<const Receipt> receipts, Instant now) override;

    RedisWorker& worker_;
    std::shared_ptr<const Rulebook> rulebook_;
    // Null once it is decided or cancelled.
    Admission* admission_ = nullptr;
    std::vector<Portion> portions_;
    std::size_t portion_count_ = 0;
    // For each portion that a script decides, the first portion of that script's operation.
    std::vector<std::size_t> asked_with_;
    std::size_t parts_awaited_ = 0;
    bool unavailable_ = false;

    std::vector<Bid> bids_;
    std::vector<RedisItem> items_;
    std::vector<Portion*> needs_lease_;
};

}  // namespace headgate
