#include "net/connection_set.hpp"

namespace headgate {
namespace {

constexpr Duration stalling_silence = std::chrono::seconds{1};
constexpr int stallers_searched = 64;

}  // namespace

ConnectionSet::ConnectionSet(EventLoop& loop, ConnectionCounter& counter) : loop_{loop}, connection_counter_{counter} {
    counter.enrol(*this);
}

void ConnectionSet::configure(const Timeouts& timeouts, const Maxima& max) {
    timeouts_ = timeouts;
    max_ = max;
}

ClientConnection* ConnectionSet::admit(Descriptor descriptor, const IpAddress& peer, bool trusted) {
    auto connection = std::make_unique<ClientConnection>(*this, std::move(descriptor), peer, trusted);
    const bool within_own_maximum = trusted || count_by_address(*connection);
    const bool within_total = connection_counter_.count_in() <= max_.connections.value_or(no_maximum);
    const bool admitted = within_own_maximum && (within_total || make_room());
    link(*connection, false);
    if (!admitted) {
        ++connection_counter_.turned_away;
        connection.release()->close();
        return nullptr;
    }
    connection->set_timeout(timeouts_.header);
    return connection.release();
}

bool ConnectionSet::count_by_address(ClientConnection& connection) {
    if (max_.connections_per_ip == no_maximum) return true;
    connection.counted_by_address_ = connection_counter_.count_in(connection.peer(), max_.connections_per_ip);
    return connection.counted_by_address_;
}

bool ConnectionSet::make_room() {
    ConnectionSet* owner = connection_counter_.longest_idle();
    if (owner == nullptr || owner == this) return displace_one();
    // By the time it looks, its connections may all have a request; then the search starts again from there.
    owner->loop_.post([owner] {
        if (owner->connection_counter_.open() > owner->max_.connections.value_or(no_maximum)) owner->make_room();
    });
    return true;
}

bool ConnectionSet::displace_one() {
    ClientConnection* victim = idle_.empty() ? find_staller() : &idle_.front();
    if (victim == nullptr) return false;
    ++connection_counter_.displaced;
    if (victim->busy_) victim->socket().reset();
    victim->close();
    return true;
}

// Looks at a few, and moves them to the back so that the next search goes on from there.
ClientConnection* ConnectionSet::find_staller() {
    for (int looked = 0; looked < stallers_searched && !busy_.empty(); ++looked) {
        ClientConnection& candidate = busy_.front();
        if (candidate.idle_since_ + stalling_silence <= loop_.recent() && candidate.protocol_->awaits_client())
            return &candidate;
        busy_.shift_forward();
    }
    return nullptr;
}

void ConnectionSet::drain(std::function<void()> done) {
    draining_ = true;
    on_drained_ = std::move(done);
    std::vector<ClientConnection*> all;
    for (List* list : {&idle_, &busy_}) {
        for (ClientConnection& connection : *list) all.push_back(&connection);
    }
    for (ClientConnection* connection : all) connection->protocol_->on_drain();
    finish_drain_if_empty();
}

void ConnectionSet::close_all() {
    while (!idle_.empty()) idle_.front().close();
    while (!busy_.empty()) {
        // A reply that ends with the connection must not look complete.
        busy_.front().socket().reset();
        busy_.front().close();
    }
    loop_.run_deferred_deletes();
}

void ConnectionSet::link(ClientConnection& connection, bool busy) {
    connection.busy_ = busy;
    connection.idle_since_ = loop_.recent();
    (busy ? busy_ : idle_).push_back(connection);
    publish_longest_idle();
}

void ConnectionSet::unlink(ClientConnection& connection) {
    (connection.busy_ ? busy_ : idle_).erase(List::s_iterator_to(connection));
}

void ConnectionSet::move(ClientConnection& connection, bool busy) {
    unlink(connection);
    link(connection, busy);
}

void ConnectionSet::dismiss(ClientConnection& connection) {
    unlink(connection);
    publish_longest_idle();
    connection_counter_.count_out();
    if (connection.counted_by_address_) connection_counter_.count_out(connection.peer());
    loop_.retire(std::unique_ptr<DeferredDeletable>{&connection});
    finish_drain_if_empty();
}

void ConnectionSet::publish_longest_idle() {
    longest_idle_since_.store(idle_.empty() ? SteadyTime::max() : idle_.front().idle_since_, std::memory_order_relaxed);
}

void ConnectionSet::finish_drain_if_empty() {
    if (!on_drained_ || !idle_.empty() || !busy_.empty()) return;
    loop_.post([this, done = std::exchange(on_drained_, nullptr)] {
        loop_.run_deferred_deletes();
        done();
    });
}

}  // namespace headgate
