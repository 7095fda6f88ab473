#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "support/connection.hpp"

namespace headgate::test {

// An upstream that answers by itself, with a thread for each connection.
class Origin {
public:
    // Returns the whole reply, as `reply_text` makes it. It may block, and is called from several threads.
    using Answer = std::function<std::string(const Message& request)>;

    // Without `answer`, every request gets 200 and "ok".
    explicit Origin(Answer answer = {}, const std::string& host = "127.0.0.1", std::uint16_t port = 0);
    ~Origin();

    [[nodiscard]] std::uint16_t port() const { return listener_.port(); }
    [[nodiscard]] std::string url() const { return listener_.url(); }
    // Those that have come whole, in order.
    [[nodiscard]] std::vector<Message> requests() const;
    [[nodiscard]] std::size_t request_count() const;
    [[nodiscard]] std::size_t connection_count() const;

private:
    void serve(Connection& connection);

    Answer answer_;
    Listener listener_;
    std::atomic<bool> stopping_{false};
    mutable std::mutex mutex_;
    std::vector<Message> requests_;
    std::list<Connection> connections_;
    std::vector<std::thread> threads_;
    std::thread acceptor_;
};

}  // namespace headgate::test
