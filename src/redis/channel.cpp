#include "redis/channel.hpp"

#include "base/text.hpp"

namespace headgate {
namespace {

constexpr int max_redirects = 5;
// While a slot moves, a script whose keys are in two places must wait.
constexpr Duration migration_pause = std::chrono::milliseconds{5};

}  // namespace

struct RedisChannel::Flight {
    ScriptCall call;
    SteadyTime started;
    std::shared_ptr<RedisServer> server;
    bool asking = false;
    bool with_text = false;
    int redirects = 0;
};

RedisChannel::~RedisChannel() {
    for (const Link& link : links_) link.connection->abandon();
}

void RedisChannel::set_routes(std::shared_ptr<const RedisRoutes> routes) {
    routes_ = std::move(routes);
    std::erase_if(links_, [this](const Link& link) {
        if (std::count(routes_->servers.begin(), routes_->servers.end(), link.server) > 0) return false;
        link.connection->close_when_idle();
        return true;
    });
    for (const auto& server : routes_->servers) {
        if (!server->has_failed()) connection_to(server);
    }
}

const RedisServer* RedisChannel::server_for(ClusterSlot slot) const {
    const auto* server = routes_->server_for(slot);
    return server != nullptr ? server->get() : nullptr;
}

bool RedisChannel::reaches_any_server() const {
    const auto& servers = routes_->servers;
    return std::any_of(servers.begin(), servers.end(), [](const auto& server) { return !server->has_failed(); });
}

void RedisChannel::later(Duration delay, Executor::Task task) {
    Executor::Task guarded = [alive = std::weak_ptr{alive_}, work = std::move(task)] {
        if (!alive.expired()) work();
    };
    delay > Duration{} ? loop_.post_after(delay, std::move(guarded)) : loop_.post(std::move(guarded));
}

RedisConnection& RedisChannel::connection_to(const std::shared_ptr<RedisServer>& server) {
    auto link = std::find_if(links_.begin(), links_.end(), [&](const Link& each) { return each.server == server; });
    if (link == links_.end()) link = links_.insert(link, {server, nullptr});
    if (link->connection == nullptr || link->connection->is_closed()) {
        link->connection = RedisConnection::open(loop_.io(), server->endpoint);
    }
    return *link->connection;
}

void RedisChannel::call(ScriptCall call) {
    ++calls_in_flight_;
    route(std::make_shared<Flight>(Flight{std::move(call), std::chrono::steady_clock::now()}));
}

void RedisChannel::route(const std::shared_ptr<Flight>& flight) {
    const auto* server = routes_->server_for(flight->call.slot);
    if (server == nullptr) return later({}, [this, flight] { finish(*flight, RedisReply::missing("Redis is away")); });
    flight->server = *server;
    flight->asking = false;
    send(flight);
}

void RedisChannel::send(const std::shared_ptr<Flight>& flight) {
    const ScriptCall& call = flight->call;
    const Duration timeout = fleet_->settings.timeout;
    RedisConnection& connection = connection_to(flight->server);
    if (flight->asking) connection.send(redis_command({"ASKING"}), timeout, [](const RedisReply&) {});
    command_.clear();
    append_command_head(command_, 2 + call.word_count);
    append_word(command_, flight->with_text ? "EVAL" : "EVALSHA");
    append_word(command_, flight->with_text ? call.script->text : call.script->sha);
    command_ += call.words;
    ++fleet_->calls;
    connection.send(command_, timeout, [this, flight, alive = std::weak_ptr{alive_}](const RedisReply& reply) {
        if (!alive.expired()) take_reply(flight, reply);
    });
}

void RedisChannel::take_reply(const std::shared_ptr<Flight>& flight, const RedisReply& reply) {
    if (!reply.failed()) return finish(*flight, reply);
    if (reply.is_error("NOSCRIPT") && !std::exchange(flight->with_text, true)) return send(flight);
    if (reply.is_error("MOVED ") || reply.is_error("ASK ")) {
        if (follow_redirect(flight, reply)) return;
    } else if (reply.is_error("TRYAGAIN")) {
        flight->redirects = 0;
        if (std::chrono::steady_clock::now() + migration_pause < flight->started + fleet_->settings.timeout) {
            return later(migration_pause, [this, flight] { route(flight); });
        }
    } else if (!flight->server->has_failed()) {
        flight->server->fail(reply.text());
        fleet_->healthy = false;
        fleet_->routes_are_doubted = true;
    }
    ++fleet_->failed_calls;
    finish(*flight, reply);
}

// The reply reads `MOVED 3999 192.0.2.1:6381`. An IPv6 address has no brackets, and no host means the same one.
bool RedisChannel::follow_redirect(const std::shared_ptr<Flight>& flight, const RedisReply& reply) {
    const std::string_view target = reply.text().substr(reply.text().rfind(' ') + 1);
    const std::size_t colon = target.rfind(':');
    const auto port = parse_integer<std::uint16_t>(target.substr(colon + 1));
    if (colon == std::string_view::npos || !port || ++flight->redirects > max_redirects) return false;
    RedisEndpoint endpoint = flight->server->endpoint;
    if (colon > 0) endpoint.node.address.host = target.substr(0, colon);
    endpoint.node.address.port = *port;

    flight->asking = reply.is_error("ASK ");
    if (!flight->asking) fleet_->routes_are_doubted = true;
    const auto is_target = [&](const auto& server) { return server->endpoint.node.address == endpoint.node.address; };
    const auto routed = std::find_if(routes_->servers.begin(), routes_->servers.end(), is_target);
    const auto linked = std::find_if(links_.begin(), links_.end(), [&](const Link& link) {
        return is_target(link.server) && !link.server->has_failed();
    });
    if (routed != routes_->servers.end()) {
        flight->server = *routed;
    } else {
        flight->server = linked != links_.end() ? linked->server : std::make_shared<RedisServer>(endpoint);
    }
    if (flight->server->has_failed()) return false;
    send(flight);
    return true;
}

void RedisChannel::finish(Flight& flight, const RedisReply& reply) {
    --calls_in_flight_;
    loop_.tick();
    flight.call.on_reply(reply);
    if (after_next_call_) std::exchange(after_next_call_, {})();
}

}  // namespace headgate
