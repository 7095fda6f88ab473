#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <functional>

#include "net/client_connection.hpp"
#include "net/connection_counter.hpp"
#include "settings/settings.hpp"

namespace headgate {

// One worker's client connections, and the maxima and timeouts that they live under.
class ConnectionSet {
public:
    ConnectionSet(EventLoop& loop, ConnectionCounter& counter);
    ConnectionSet(const ConnectionSet&) = delete;
    ConnectionSet& operator=(const ConnectionSet&) = delete;
    ~ConnectionSet() { close_all(); }

    void configure(const Timeouts& timeouts, const Maxima& max);

    // Null when a maximum turns it away. The caller gives it a protocol at once; its header timeout is running.
    [[nodiscard]] ClientConnection* admit(Descriptor descriptor, const IpAddress& peer, bool trusted);
    // Closes this set's connection that has been longest without a request; when all have one, one whose client is
    // stalling. False when there is none.
    bool displace_one();

    // Lets the requests under way finish, and calls `done` when no connection is left.
    void drain(std::function<void()> done);
    void close_all();

    [[nodiscard]] EventLoop& loop() { return loop_; }
    [[nodiscard]] const Timeouts& timeouts() const { return timeouts_; }
    [[nodiscard]] std::size_t max_header() const { return max_.header; }
    [[nodiscard]] bool is_draining() const { return draining_; }
    // For any thread. The maximum when no connection is idle.
    [[nodiscard]] SteadyTime longest_idle_since() const { return longest_idle_since_.load(std::memory_order_relaxed); }

private:
    friend class ClientConnection;
    using List = boost::intrusive::list<ClientConnection, boost::intrusive::constant_time_size<false>>;

    bool make_room();
    ClientConnection* find_staller();
    bool count_by_address(ClientConnection& connection);
    void link(ClientConnection& connection, bool busy);
    void unlink(ClientConnection& connection);
    void move(ClientConnection& connection, bool busy);
    void dismiss(ClientConnection& connection);
    void publish_longest_idle();
    void finish_drain_if_empty();

    EventLoop& loop_;
    ConnectionCounter& connection_counter_;
    Timeouts timeouts_;
    Maxima max_;
    // Oldest first.
    List idle_;
    List busy_;
    std::atomic<SteadyTime> longest_idle_since_{SteadyTime::max()};
    bool draining_ = false;
    std::function<void()> on_drained_;
};

}  // namespace headgate
