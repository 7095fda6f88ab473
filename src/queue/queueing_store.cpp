#include "queue/queueing_store.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>

#include "queue/queued_admission.hpp"

namespace headgate {

namespace {

class QueueingStore final : public Store,
                            private QueuedAdmission::Host,
                            public std::enable_shared_from_this<QueueingStore> {
public:
    QueueingStore(std::shared_ptr<Store> inner, std::shared_ptr<const LimitSpecs> limits, QueueControls controls,
                  Executor& worker)
        : limits_{std::move(limits)}, controls_{std::move(controls)}, worker_{worker}, inner_{std::move(inner)} {
        for (std::size_t i = 0; i < controls_.size(); ++i) {
            if (has_queue((*limits_)[i])) queues_.push_back(&controls_[i]->queues);
        }
    }
    ~QueueingStore() override {
        for (const auto& entry : undecided_) entry.second.queued->cancel();
    }

    bool decide(Admission& admission, Instant now) override {
        const auto is_controlled = [&](const Charge& charge) { return controls_[charge.limit] != nullptr; };
        if (std::none_of(admission.charges->begin(), admission.charges->end(), is_controlled)) {
            return inner_->decide(admission, now);
        }
        QueuedAdmission& queued = take_from_pool();
        const QueuedAdmission::Progress progress = queued.begin(admission, now);
        if (progress == QueuedAdmission::Progress::decided) {
            if (admission.verdict.result != Result::allowed) retire(queued);
            return true;
        }
        undecided_.emplace(&admission, Undecided{&queued, {}});
        follow(queued, progress, now.steady);
        return false;
    }

    void cancel(Admission& admission) override {
        const auto found = undecided_.find(&admission);
        if (found == undecided_.end()) return inner_->cancel(admission);
        QueuedAdmission& queued = *found->second.queued;
        queued.cancel();
        forget(queued);
        retire(queued);
    }

private:
    struct Undecided {
        QueuedAdmission* queued = nullptr;
        SteadyTime deadline;
    };

    QueuedAdmission& take_from_pool() {
        if (spare_.empty()) return pool_.emplace_back(static_cast<Host&>(*this), *inner_, *limits_, controls_);
        QueuedAdmission& queued = *spare_.back();
        spare_.pop_back();
        return queued;
    }

    void retire(QueuedAdmission& queued) override { spare_.push_back(&queued); }

    void wake(QueuedAdmission& queued) override {
        worker_.post([weak = weak_from_this(), &queued] {
            const auto self = weak.lock();
            if (!self || !queued.is_woken()) return;
            const Instant now = self->worker_.now();
            self->follow(queued, queued.take_turn(now), now.steady);
        });
    }

    void give_turn_after(Duration delay, const Charge& charge) override {
        worker_.post_after(
            delay, [control = controls_[charge.limit], key = charge.key] { control->queues.give_delayed_turn(key); });
    }

    void on_inner_verdict(QueuedAdmission& queued) override {
        const Instant now = worker_.now();
        follow(queued, queued.take_late_verdict(now), now.steady);
    }

    // May end in `on_decided`, which may drop the last reference to this store.
    void follow(QueuedAdmission& queued, QueuedAdmission::Progress progress, SteadyTime now) {
        if (progress == QueuedAdmission::Progress::waiting) {
            SteadyTime& deadline = undecided_.at(&queued.admission()).deadline;
            deadlines_.erase({deadline, &queued});
            deadline = queued.deadline();
            deadlines_.emplace(deadline, &queued);
            if (deadline < next_tick_) schedule_tick(now);
        } else if (progress == QueuedAdmission::Progress::decided) {
            Admission& admission = queued.admission();
            forget(queued);
            if (admission.verdict.result != Result::allowed) retire(queued);
            admission.on_decided();
        }
    }

    void forget(QueuedAdmission& queued) {
        const auto entry = undecided_.extract(&queued.admission());
        deadlines_.erase({entry.mapped().deadline, &queued});
    }

    // One timer serves all waiters, and runs only while there are any.
    void schedule_tick(SteadyTime now) {
        next_tick_ = deadlines_.begin()->first;
        for (WaitQueues* room : queues_) next_tick_ = std::min(next_tick_, room->next_poll(now));
        worker_.post_after(next_tick_ - now, [weak = weak_from_this(), tick = ++ticks_] {
            if (const auto self = weak.lock(); self && self->ticks_ == tick) self->tick();
        });
    }

    void tick() {
        const Instant instant = worker_.now();
        const SteadyTime now = instant.steady;
        while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
            QueuedAdmission& queued = *deadlines_.extract(deadlines_.begin()).value().second;
            if (queued.expire(instant)) follow(queued, QueuedAdmission::Progress::decided, now);
        }
        next_tick_ = SteadyTime::max();
        if (deadlines_.empty()) return;
        for (WaitQueues* room : queues_) room->poll(now);
        schedule_tick(now);
    }

    std::shared_ptr<const LimitSpecs> limits_;
    QueueControls controls_;
    std::vector<WaitQueues*> queues_;
    Executor& worker_;

    // As many as were ever in use at once. None is freed before the store, so a late wake-up always finds its own.
    std::deque<QueuedAdmission> pool_;
    std::vector<QueuedAdmission*> spare_;
    std::unordered_map<const Admission*, Undecided> undecided_;
    std::set<std::pair<SteadyTime, QueuedAdmission*>> deadlines_;
    SteadyTime next_tick_ = SteadyTime::max();
    std::uint64_t ticks_ = 0;
    // Last, so that it goes before the quotas that its receipts point to.
    std::shared_ptr<Store> inner_;
};

}  // namespace

std::shared_ptr<Store> make_queueing_store(std::shared_ptr<Store> inner, std::shared_ptr<const LimitSpecs> limits,
                                           QueueControls controls, Executor& worker) {
    return std::make_shared<QueueingStore>(std::move(inner), std::move(limits), std::move(controls), worker);
}

}  // namespace headgate
