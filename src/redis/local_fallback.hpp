#pragma once

#include <unordered_map>

#include "redis/redis_charge.hpp"

namespace headgate {

// `on_failure: local`. While Redis works, this node copies its own admissions into memory. When Redis is away it
// goes on from there with its share of each limit, and keeps a backlog of what Redis must be told.
class LocalFallback {
public:
    explicit LocalFallback(RedisBatcher& batcher) : batcher_{batcher} {}

    // Cuts the charge's local down to this node's share.
    void prepare(RedisCharge& charge) const;
    // Copies what Redis decided.
    void mirror(RedisCharge& charge, Moment now) const;
    // Takes the outcome of the charge's local, which was decided in Redis's place.
    void adopt(RedisCharge& charge);
    // Makes `cost` the final cost of a charge that was mirrored or adopted.
    void settle(RedisCharge& charge, Units cost, Moment now);

    // Tells Redis of the backlog, a part at a time, as far as it can be reached.
    void report();

private:
    struct Unreported {
        std::shared_ptr<const SharedRule> rule;
        RedisItem item;
        LocalCharge local;
        Units units = 0;
        // Set when the key was banned meanwhile.
        std::optional<std::string> banned_key;
    };

    // Null when the backlog is full.
    Unreported* unreported_of(RedisCharge& charge);
    void report_some();
    // Whether anything was sent.
    bool report_entry(Unreported& entry, const RedisBatcher::OnAnswers& on_answers);

    RedisBatcher& batcher_;
    std::unordered_map<CounterId, Unreported, CounterId::Hash> backlog_;
    // What the report that is under way has yet to send, and how many of its operations are in flight.
    std::vector<CounterId> reporting_;
    std::size_t reports_in_flight_ = 0;
};

}  // namespace headgate
