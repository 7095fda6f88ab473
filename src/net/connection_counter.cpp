#include "net/connection_counter.hpp"

#include "net/connection_set.hpp"

namespace headgate {

bool ConnectionCounter::count_in(const IpAddress& client, std::uint64_t most) {
    if (most == 0) return false;
    const std::lock_guard lock{mutex_};
    std::uint64_t& count = per_client_[client.as_one_client()];
    if (count >= most) return false;
    ++count;
    return true;
}

void ConnectionCounter::count_out(const IpAddress& client) {
    const std::lock_guard lock{mutex_};
    const auto entry = per_client_.find(client.as_one_client());
    if (--entry->second == 0) per_client_.erase(entry);
}

ConnectionSet* ConnectionCounter::longest_idle() const {
    ConnectionSet* found = nullptr;
    SteadyTime earliest = SteadyTime::max();
    for (ConnectionSet* set : sets_) {
        const SteadyTime since = set->longest_idle_since();
        if (since >= earliest) continue;
        earliest = since;
        found = set;
    }
    return found;
}

}  // namespace headgate
