#pragma once

#include "redis/channel.hpp"

// The fleet's list of bans. A ban is enforced from its counter; this is where an operator finds them all.
namespace headgate {

struct IndexedBan {
    std::string limit;
    std::string key;
    Duration left{};
};

// A length of zero takes the ban off the list.
void index_ban(RedisChannel& channel, std::string_view limit, std::string_view key, Duration length,
               std::function<void(bool)> done = {});

void read_ban_index(RedisChannel& channel, std::function<void(std::optional<std::vector<IndexedBan>>)> done);

}  // namespace headgate
