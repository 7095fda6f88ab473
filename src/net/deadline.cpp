#include "net/deadline.hpp"

namespace headgate {

void Deadlines::expire(SteadyTime now) {
    // Bounded, so that a deadline which keeps setting itself to the past cannot hold the loop.
    for (std::size_t budget = 1024; budget > 0 && next() <= now; --budget) {
        Deadline& deadline = *heap_.front().deadline;
        if (deadline.due_ > now && deadline.due_ != SteadyTime::max()) {
            deadline.look_at_ = deadline.due_;
            settle(0, {deadline.due_, &deadline});
            continue;
        }
        remove(deadline);
        if (deadline.due_ <= now) {
            deadline.cancel();
            deadline.observer_.on_deadline();
        }
    }
}

void Deadlines::bring_forward(Deadline& deadline) {
    if (deadline.look_at_ == SteadyTime::max()) {
        deadline.position_ = heap_.size();
        heap_.emplace_back();
    }
    deadline.look_at_ = deadline.due_;
    settle(deadline.position_, {deadline.due_, &deadline});
    if (deadline.position_ == 0) on_earlier_();
}

void Deadlines::remove(Deadline& deadline) {
    if (deadline.look_at_ == SteadyTime::max()) return;
    deadline.look_at_ = SteadyTime::max();
    const Entry last = heap_.back();
    heap_.pop_back();
    if (last.deadline != &deadline) settle(deadline.position_, last);
}

// Puts `entry` where it belongs, starting from the hole at `position`.
void Deadlines::settle(std::size_t position, Entry entry) {
    const auto fill_from = [&](std::size_t source) {
        heap_[position] = heap_[source];
        heap_[position].deadline->position_ = position;
        position = source;
    };
    while (position > 0 && entry.look_at < heap_[(position - 1) / 2].look_at) fill_from((position - 1) / 2);
    for (std::size_t child = 2 * position + 1; child < heap_.size(); child = 2 * position + 1) {
        if (child + 1 < heap_.size() && heap_[child + 1].look_at < heap_[child].look_at) ++child;
        if (entry.look_at <= heap_[child].look_at) break;
        fill_from(child);
    }
    heap_[position] = entry;
    entry.deadline->position_ = position;
}

}  // namespace headgate
