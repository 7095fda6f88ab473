#include "queue/queueing_store.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>

#include "queue/passage.hpp"

namespace headgate {

namespace {

class QueueingStore final : public Store, private Passage::Host, public std::enable_shared_from_this<QueueingStore> {
public:
    QueueingStore(std::shared_ptr<Store> inner, std::shared_ptr<const LimitSpecs> limits, SlotControls controls,
                  Executor& worker)
        : limits_{std::move(limits)}, controls_{std::move(controls)}, worker_{worker}, inner_{std::move(inner)} {
        for (std::size_t i = 0; i < controls_.size(); ++i) {
            if (has_waiting_room((*limits_)[i])) rooms_.push_back(&controls_[i]->room);
        }
    }
    ~QueueingStore() override {
        for (const auto& entry : undecided_) entry.second.passage->cancel();
    }

    bool decide(Admission& admission, Instant now) override {
        const auto is_controlled = [&](const Charge& charge) { return controls_[charge.limit] != nullptr; };
        if (std::none_of(admission.charges->begin(), admission.charges->end(), is_controlled)) {
            return inner_->decide(admission, now);
        }
        Passage& passage = borrow_passage();
        const Passage::Progress progress = passage.begin(admission, now);
        if (progress == Passage::Progress::decided) {
            if (admission.verdict.result != Result::allowed) retire(passage);
            return true;
        }
        undecided_.emplace(&admission, Undecided{&passage, {}});
        follow(passage, progress, now.steady);
        return false;
    }

    void cancel(Admission& admission) override {
        const auto found = undecided_.find(&admission);
        if (found == undecided_.end()) return inner_->cancel(admission);
        Passage& passage = *found->second.passage;
        passage.cancel();
        forget(passage);
        retire(passage);
    }

private:
    struct Undecided {
        Passage* passage = nullptr;
        SteadyTime deadline;
    };

    Passage& borrow_passage() {
        if (spare_.empty()) return passages_.emplace_back(static_cast<Host&>(*this), *inner_, *limits_, controls_);
        Passage& passage = *spare_.back();
        spare_.pop_back();
        return passage;
    }

    void retire(Passage& passage) override { spare_.push_back(&passage); }

    void wake(Passage& passage) override {
        worker_.post([weak = weak_from_this(), &passage] {
            const auto self = weak.lock();
            if (!self || !passage.is_woken()) return;
            const Instant now = self->worker_.now();
            self->follow(passage, passage.take_turn(now), now.steady);
        });
    }

    void give_turn_after(Duration delay, const Charge& charge) override {
        worker_.post_after(
            delay, [control = controls_[charge.limit], key = charge.key] { control->room.give_delayed_turn(key); });
    }

    void on_inner_verdict(Passage& passage) override {
        const Instant now = worker_.now();
        follow(passage, passage.take_late_verdict(now), now.steady);
    }

    // May end in `on_decided`, which may drop the last reference to this store.
    void follow(Passage& passage, Passage::Progress progress, SteadyTime now) {
        if (progress == Passage::Progress::waiting) {
            SteadyTime& deadline = undecided_.at(&passage.admission()).deadline;
            deadlines_.erase({deadline, &passage});
            deadline = passage.deadline();
            deadlines_.emplace(deadline, &passage);
            if (deadline < next_tick_) schedule_tick(now);
        } else if (progress == Passage::Progress::decided) {
            Admission& admission = passage.admission();
            forget(passage);
            if (admission.verdict.result != Result::allowed) retire(passage);
            admission.on_decided();
        }
    }

    void forget(Passage& passage) {
        const auto entry = undecided_.extract(&passage.admission());
        deadlines_.erase({entry.mapped().deadline, &passage});
    }

    // One timer serves all waiters, and runs only while there are any.
    void schedule_tick(SteadyTime now) {
        next_tick_ = deadlines_.begin()->first;
        for (WaitingRoom* room : rooms_) next_tick_ = std::min(next_tick_, room->next_look(now));
        worker_.post_after(next_tick_ - now, [weak = weak_from_this(), tick = ++ticks_] {
            if (const auto self = weak.lock(); self && self->ticks_ == tick) self->tick();
        });
    }

    void tick() {
        const Instant instant = worker_.now();
        const SteadyTime now = instant.steady;
        while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
            Passage& passage = *deadlines_.extract(deadlines_.begin()).value().second;
            if (passage.expire(instant)) follow(passage, Passage::Progress::decided, now);
        }
        next_tick_ = SteadyTime::max();
        if (deadlines_.empty()) return;
        for (WaitingRoom* room : rooms_) room->look_around(now);
        schedule_tick(now);
    }

    std::shared_ptr<const LimitSpecs> limits_;
    SlotControls controls_;
    std::vector<WaitingRoom*> rooms_;
    Executor& worker_;

    // As many as were ever in use at once. None is freed before the store, so a late wake-up always finds its own.
    std::deque<Passage> passages_;
    std::vector<Passage*> spare_;
    std::unordered_map<const Admission*, Undecided> undecided_;
    std::set<std::pair<SteadyTime, Passage*>> deadlines_;
    SteadyTime next_tick_ = SteadyTime::max();
    std::uint64_t ticks_ = 0;
    // Last, so that it goes before the quotas that its receipts point to.
    std::shared_ptr<Store> inner_;
};

}  // namespace

std::shared_ptr<Store> make_queueing_store(std::shared_ptr<Store> inner, std::shared_ptr<const LimitSpecs> limits,
                                           SlotControls controls, Executor& worker) {
    return std::make_shared<QueueingStore>(std::move(inner), std::move(limits), std::move(controls), worker);
}

}  // namespace headgate
