#pragma once

#include <atomic>
#include <string>

#include "logging/console.hpp"
#include "message/local_reply.hpp"
#include "net/connection_set.hpp"
#include "net/splice.hpp"
#include "proxy/request_id.hpp"
#include "rules/evaluation.hpp"
#include "upstream/pool.hpp"

namespace headgate {

// Where all workers write.
struct Logs {
    Console& console;
    LineWriter& access;
    std::atomic<bool> warned_of_untrusted_proxy{false};
};

// What one worker's requests share.
struct WorkerContext {
    WorkerContext(ConnectionSet& set, Logs& shared_logs)
        : loop{set.loop()}, clients{set}, logs{shared_logs}, upstreams{loop} {}

    // Closes something that is idle. False when nothing is.
    bool free_a_descriptor() { return clients.displace_one() || upstreams.clear(); }

    EventLoop& loop;
    ConnectionSet& clients;
    Logs& logs;
    ConnectionPool upstreams;
    PipePool pipes;
    RequestIds request_ids;

    // Scratch space, which no request keeps across a wait. Sharing it keeps it in the cache.
    ReplyHead received_head;
    ReplyHead passed_head;
    LimitHeaders limit_headers;
    LocalReply local_reply;
    Evaluation description;
    std::string text;
    std::string line;
};

}  // namespace headgate
