#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "limit/spec.hpp"

namespace headgate {

// What a line knows of a request that waits.
struct QueueEntry {
    std::string_view lane;
    unsigned weight = 1;
    // The most slots that may be taken for it still to fit. Plans with another N differ in it.
    Units headroom = 0;
    // Its order of arrival.
    std::uint64_t serial = 0;
    // The line's own: when its lane's turn came.
    double called_at = 0;
};

// Those who wait for one counter's slots, in the order that they will be served: lanes in turn by weight, and first
// come, first served in a lane (start-time fair queueing). A lane that has had no turn of late goes first.
// It keeps pointers to places, which stay put while they are in it.
class FairQueue {
public:
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] Units most_headroom() const { return empty() ? -1 : headrooms_.rbegin()->first; }

    void add(QueueEntry& place);
    void remove(QueueEntry& place);
    // Takes out the next in turn whose headroom is above `floor`, if there is one.
    [[nodiscard]] QueueEntry* call_next(Units floor = -1);
    // Undoes a call that found no slot.
    void put_back(QueueEntry& place);
    // The newest of the longest lane, if that would still be no shorter than `lane` after giving it a place.
    [[nodiscard]] QueueEntry* find_displaceable(std::string_view lane) const;

private:
    struct Lane {
        std::string_view name;
        std::map<std::uint64_t, QueueEntry*> places;
        unsigned weight = 1;
        // The virtual time of its next turn.
        double due = 0;
    };
    // A rank, and the serial that breaks ties.
    using Turn = std::pair<double, std::uint64_t>;
    using Length = std::pair<std::size_t, std::uint64_t>;

    Lane& withdraw_lane(std::string_view name);
    void enter_lane(Lane& lane);
    void forget_rested_lanes();

    std::map<std::string, Lane, std::less<>> lanes_;
    std::map<Turn, Lane*> by_turn_;
    std::map<Length, Lane*> by_length_;
    // Empty lanes whose last turn is too recent to forget.
    std::set<std::pair<double, std::string_view>> resting_;
    std::map<Units, std::size_t> headrooms_;
    std::size_t size_ = 0;
    double total_weight_ = 0;
    double virtual_time_ = 0;
};

}  // namespace headgate
