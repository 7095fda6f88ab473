#pragma once

#include <functional>
#include <vector>

#include "base/time.hpp"

namespace headgate {

class DeadlineObserver {
public:
    // The callee may destroy the deadline.
    virtual void on_deadline() = 0;

protected:
    ~DeadlineObserver() = default;
};

class Deadline;

// A loop's deadlines, as a heap ordered by when each must next be looked at.
class Deadlines {
public:
    // `on_earlier` tells the loop that `next` has moved forward.
    explicit Deadlines(std::function<void()> on_earlier) : on_earlier_{std::move(on_earlier)} {}

    [[nodiscard]] SteadyTime next() const { return heap_.empty() ? SteadyTime::max() : heap_.front().look_at; }
    void expire(SteadyTime now);

private:
    friend class Deadline;
    struct Entry {
        SteadyTime look_at;
        Deadline* deadline = nullptr;
    };

    void bring_forward(Deadline& deadline);
    void remove(Deadline& deadline);
    void settle(std::size_t position, Entry entry);

    std::function<void()> on_earlier_;
    std::vector<Entry> heap_;
};

// A lazy timer: putting it off or cancelling it is one store, since the heap finds out when the old time comes.
class Deadline {
public:
    Deadline(Deadlines& deadlines, DeadlineObserver& observer) : deadlines_{deadlines}, observer_{observer} {}
    Deadline(const Deadline&) = delete;
    Deadline& operator=(const Deadline&) = delete;
    ~Deadline() { deadlines_.remove(*this); }

    void set(SteadyTime due) {
        due_ = due;
        if (due < look_at_) deadlines_.bring_forward(*this);
    }
    void cancel() { due_ = SteadyTime::max(); }
    [[nodiscard]] SteadyTime due() const { return due_; }

private:
    friend class Deadlines;

    Deadlines& deadlines_;
    DeadlineObserver& observer_;
    SteadyTime due_ = SteadyTime::max();
    // Never later than `due_`; the maximum while it is not in the heap.
    SteadyTime look_at_ = SteadyTime::max();
    std::size_t position_ = 0;
};

}  // namespace headgate
