#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/metric_sink.hpp"
#include "upstream/balancer.hpp"
#include "upstream/health_probe.hpp"

namespace headgate {

using ResolvedNames = std::map<std::string, std::vector<IpAddress>>;

// Waits for every upstream's name.
[[nodiscard]] ResolvedNames resolve_upstreams(const std::vector<ServerSettings>& servers);

// Keeps every server's backends current: follows their names, and checks their health. It lives on the control thread,
// until that loop has stopped.
class UpstreamDirectory final : DeadlineObserver {
public:
    static constexpr Duration resolve_every = std::chrono::seconds{10};
    // While a name has no address, or one of its addresses is down.
    static constexpr Duration resolve_every_in_trouble = std::chrono::seconds{1};

    UpstreamDirectory(EventLoop& loop, Log& log);

    // A list for each server, in order. Backends that stay keep their state and their connections.
    // Throws std::runtime_error, having changed nothing, when TLS cannot be set up.
    std::vector<std::shared_ptr<const BackendList>> configure(const std::vector<ServerSettings>& servers,
                                                              const ResolvedNames& resolved);
    void report(MetricSink& sink) const;

private:
    // Servers that reach the same upstreams in the same way share their backends, and so their connections.
    struct Group {
        // The first server's.
        ServerSettings settings;
        std::vector<std::string> server_names;
        std::shared_ptr<const ClientTls> tls;
        std::shared_ptr<BackendList> backend_list;
        std::map<const Backend*, std::unique_ptr<HealthProbe>> probes;
    };
    struct Name {
        std::vector<IpAddress> addresses;
        SteadyTime asked_at;
        bool asking = false;
    };

    [[nodiscard]] std::shared_ptr<const ClientTls> tls_for(const ServerSettings& settings,
                                                           const std::vector<Group>& next) const;
    void on_deadline() override;
    [[nodiscard]] bool is_in_trouble(const std::string& name) const;
    void on_resolved(const std::string& name, std::vector<IpAddress> addresses);
    // Takes the backends that it goes on using out of `former`.
    void list_backends(Group& group, Backends& former);

    EventLoop& loop_;
    Log& log_;
    UpstreamPool probe_connections_;
    std::vector<Group> groups_;
    std::map<std::string, Name> names_;
    Deadline next_round_;
};

}  // namespace headgate
