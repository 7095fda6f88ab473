#pragma once

#include <unordered_map>

#include "redis/portion.hpp"

namespace headgate {

// `on_failure: local`. While Redis works, this node copies its own admissions into memory. When Redis is away it
// goes on from there with its share of each limit, and keeps a backlog of what Redis must be told.
class StandIn {
public:
    explicit StandIn(RedisBatcher& batcher) : batcher_{batcher} {}

    // Cuts the portion's bid down to this node's share.
    void aim(Portion& portion) const;
    // Copies what Redis decided.
    void mirror(Portion& portion, Moment now) const;
    // Takes the outcome of the portion's bid, which was decided in Redis's place.
    void adopt(Portion& portion);
    // Makes `cost` the final cost of a portion that was mirrored or adopted.
    void settle(Portion& portion, Units cost, Moment now);

    // Tells Redis of the backlog, a part at a time, as far as it can be reached.
    void report();

private:
    struct Debt {
        std::shared_ptr<const SharedRule> rule;
        RedisItem item;
        Bid bid;
        Units units = 0;
        // Set when the key was banned meanwhile.
        std::optional<std::string> banned_key;
    };

    // Null when the backlog is full.
    Debt* debt_of(Portion& portion);
    void report_some();
    // Whether anything was sent.
    bool report_debt(Debt& debt, const RedisBatcher::OnAnswers& on_answers);

    RedisBatcher& batcher_;
    std::unordered_map<CounterId, Debt, CounterId::Hash> backlog_;
    // What the report that is under way has yet to send, and how many of its operations are in flight.
    std::vector<CounterId> reporting_;
    std::size_t reports_in_flight_ = 0;
};

}  // namespace headgate
