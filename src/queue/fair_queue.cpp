#include "queue/fair_queue.hpp"

#include <algorithm>

namespace headgate {

void FairQueue::add(QueueEntry& place) {
    Lane& lane = withdraw_lane(place.lane);
    if (lane.places.empty()) lane.due = std::max(lane.due, virtual_time_);
    lane.weight = std::max(place.weight, 1U);
    lane.places.emplace(place.serial, &place);
    enter_lane(lane);
    ++headrooms_[place.headroom];
    ++size_;
}

void FairQueue::remove(QueueEntry& place) {
    Lane& lane = withdraw_lane(place.lane);
    lane.places.erase(place.serial);
    enter_lane(lane);
    if (--headrooms_[place.headroom] == 0) headrooms_.erase(place.headroom);
    --size_;
    forget_rested_lanes();
}

QueueEntry* FairQueue::call_next(Units floor) {
    if (most_headroom() <= floor) return nullptr;
    for (const auto& turn : by_turn_) {
        Lane& lane = *turn.second;
        const auto fits = std::find_if(lane.places.begin(), lane.places.end(),
                                       [&](const auto& entry) { return entry.second->headroom > floor; });
        if (fits == lane.places.end()) continue;

        QueueEntry& place = *fits->second;
        place.called_at = lane.due;
        // A lane's last waiter nudges time on, or a stream of newcomers would keep the long lanes waiting for ever.
        virtual_time_ = lane.places.size() > 1 ? lane.due : std::max(virtual_time_, lane.due) + 1 / total_weight_;
        withdraw_lane(lane.name).due += 1.0 / lane.weight;
        enter_lane(lane);
        remove(place);
        return &place;
    }
    return nullptr;
}

void FairQueue::put_back(QueueEntry& place) {
    add(place);
    Lane& lane = withdraw_lane(place.lane);
    lane.due = lane.places.size() == 1 ? place.called_at : lane.due - 1.0 / lane.weight;
    enter_lane(lane);
    virtual_time_ = std::min(virtual_time_, place.called_at);
}

QueueEntry* FairQueue::find_displaceable(std::string_view lane) const {
    if (empty()) return nullptr;
    const auto own = lanes_.find(lane);
    const std::size_t held = own == lanes_.end() ? 0 : own->second.places.size();
    const Lane& longest = *by_length_.rbegin()->second;
    return longest.places.size() > held + 1 ? longest.places.rbegin()->second : nullptr;
}

// Takes a lane out of the indexes, so that it may be changed and then entered again.
FairQueue::Lane& FairQueue::withdraw_lane(std::string_view name) {
    auto found = lanes_.find(name);
    if (found == lanes_.end()) {
        found = lanes_.emplace(name, Lane{}).first;
        found->second.name = found->first;
    }
    Lane& lane = found->second;
    if (lane.places.empty()) {
        resting_.erase({lane.due, lane.name});
    } else {
        by_turn_.erase({lane.due, lane.places.begin()->first});
        by_length_.erase({lane.places.size(), lane.places.rbegin()->first});
        total_weight_ -= lane.weight;
    }
    return lane;
}

void FairQueue::enter_lane(Lane& lane) {
    if (lane.places.empty()) {
        resting_.emplace(lane.due, lane.name);
    } else {
        by_turn_.emplace(Turn{lane.due, lane.places.begin()->first}, &lane);
        by_length_.emplace(Length{lane.places.size(), lane.places.rbegin()->first}, &lane);
        total_weight_ += lane.weight;
    }
}

void FairQueue::forget_rested_lanes() {
    constexpr std::size_t most_resting = 1024;
    while (!resting_.empty() && (resting_.begin()->first <= virtual_time_ || resting_.size() > most_resting)) {
        const auto lane = lanes_.find(resting_.begin()->second);
        resting_.erase(resting_.begin());
        lanes_.erase(lane);
    }
}

}  // namespace headgate
