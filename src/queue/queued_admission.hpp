#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "queue/queue_control.hpp"
#include "store/store.hpp"

namespace headgate {

// One request's way through limits that have a queue or `auto`: it asks the inner store, waits for a turn if need be,
// and asks again. Once admitted it stands between the ticket and the store, to see the slots come free.
// It is used on one worker's thread, for one request after another.
class QueuedAdmission final : public Ledger {
public:
    // The worker's side of things.
    class Host {
    public:
        virtual ~Host() = default;
        // Has `take_turn` called on the worker's thread. Any thread may ask.
        virtual void wake(QueuedAdmission& queued) = 0;
        virtual void on_inner_verdict(QueuedAdmission& queued) = 0;
        virtual void give_turn_after(Duration delay, const Charge& charge) = 0;
        // Its ticket is spent.
        virtual void retire(QueuedAdmission& queued) = 0;
    };

    enum class Progress { decided, asking, waiting };

    QueuedAdmission(Host& host, Store& inner, const LimitSpecs& limits, const QueueControls& controls);

    [[nodiscard]] Progress begin(Admission& admission, Instant now);
    // After `Host::on_inner_verdict`.
    [[nodiscard]] Progress take_late_verdict(Instant now);
    // False when a wake-up was meant for a request that has left since.
    [[nodiscard]] bool is_woken() const;
    [[nodiscard]] Progress take_turn(Instant now);
    // Its deadline has come. True if that decided it.
    [[nodiscard]] bool expire(Instant now);
    void cancel();

    [[nodiscard]] Admission& admission() const { return *admission_; }
    // Of the queue that it waits in.
    [[nodiscard]] SteadyTime deadline() const;

    void settle(const Receipt& receipt, Units cost, Instant now) override;
    void release(std::span<const Receipt> receipts, const std::optional<UpstreamSample>& sample, Instant now) override;
    void refund(std::span<const Receipt> receipts, Instant now) override;

private:
    // A charge on a limit that has a QueueControl.
    struct QueuedCharge {
        std::size_t charge = 0;
        const LimitSpec* limit = nullptr;
        QueueControl* control = nullptr;
        // What the inner store is shown: `amount`, or none while others wait ahead or a fresh ban holds.
        Quota quota;
        Units amount = 0;
        std::shared_ptr<AutoLimit> auto_limit;
        WaitQueues::QueueSnapshot snapshot;
        Duration banned_for{};
        bool had_turn = false;
        bool holds_slot = false;
    };

    void copy_charges(const Charges& charges);
    [[nodiscard]] Units amount_in_force(const QueuedCharge& claim) const;
    [[nodiscard]] Progress ask(Instant now);
    [[nodiscard]] Progress take_verdict(Instant now);
    [[nodiscard]] QueuedCharge* find_claim_to_wait_for();
    [[nodiscard]] Progress wait_for(QueuedCharge& claim, Instant now);
    [[nodiscard]] Progress admit(Instant now);
    // `gave_up` is the claim whose queue would not keep it, if that is the cause.
    Progress refuse(const QueuedCharge* gave_up, Instant now);
    void correct_outcome(const QueuedCharge& claim, bool gave_up, Outcome& outcome, Instant now) const;
    void leave_queue(WaitQueues::Departure why);
    void free_slots(const std::optional<UpstreamSample>& sample, Instant now);

    Host& host_;
    Store& inner_;
    const LimitSpecs& limits_;
    const QueueControls& controls_;

    Admission* admission_ = nullptr;
    SteadyTime arrived_;
    Charges charges_;
    std::vector<QueuedCharge> claims_;
    Admission inner_admission_;
    bool inner_is_deciding_ = false;
    Ledger* inner_ledger_ = nullptr;

    Waiter waiter_;
    // The one whose room `waiter_` is in.
    QueuedCharge* awaited_ = nullptr;
    bool queued_ = false;
};

}  // namespace headgate
