#include "upstream/directory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "net/resolver.hpp"

namespace headgate {
namespace {

void retire_all(const Backends& backends) {
    for (const std::shared_ptr<Backend>& backend : backends) backend->retired = true;
}

// Unset where a name must be looked up.
std::optional<IpAddress> fixed_address(const UpstreamUrl& url) {
    return url.address.is_unix() ? Endpoint::of(url.address, {}).address : IpAddress::parse(url.address.host);
}

}  // namespace

ResolvedNames resolve_upstreams(const std::vector<ServerSettings>& servers) {
    ResolvedNames resolved;
    for (const ServerSettings& server : servers) {
        for (const UpstreamUrl& url : server.upstreams) {
            const std::string& name = url.address.host;
            if (!fixed_address(url) && !resolved.contains(name)) resolved[name] = resolve_name(name);
        }
    }
    return resolved;
}

UpstreamDirectory::UpstreamDirectory(EventLoop& loop, Log& log)
    : loop_{loop}, log_{log}, probe_connections_{loop}, next_round_{loop.deadlines(), *this} {}

std::vector<std::shared_ptr<const BackendList>> UpstreamDirectory::configure(const std::vector<ServerSettings>& servers,
                                                                             const ResolvedNames& resolved) {
    const auto same_as_before = [this](const ServerSettings& settings) {
        return std::find_if(servers_.begin(), servers_.end(), [&settings](const Server& old) {
            return old.settings.name == settings.name && old.settings.tls == settings.tls &&
                   old.settings.protocol == settings.protocol;
        });
    };
    std::vector<Server> next;
    for (const ServerSettings& settings : servers) {
        const auto old = same_as_before(settings);
        std::shared_ptr<const ClientTls> tls = old != servers_.end() ? old->tls : nullptr;
        const auto& urls = settings.upstreams;
        if (!tls && std::any_of(urls.begin(), urls.end(), [](const UpstreamUrl& url) { return url.tls; })) {
            tls = std::make_shared<ClientTls>(settings.tls, settings.protocol);
        }
        next.push_back({settings, std::move(tls), std::make_shared<BackendList>()});
    }

    std::erase_if(names_, [&resolved](const auto& entry) { return !resolved.contains(entry.first); });
    for (const auto& [name, addresses] : resolved) {
        Name& known = names_[name];
        known.asked_at = loop_.tick().steady;
        if (!addresses.empty()) known.addresses = addresses;
        if (known.addresses.empty())
            log_.warn(fmt::format("upstream {} has no address; it will be asked for again", name));
    }
    std::vector<std::shared_ptr<const BackendList>> backend_lists;
    for (Server& server : next) {
        Backends former;
        if (const auto old = same_as_before(server.settings); old != servers_.end()) {
            former = old->backend_list->get();
            servers_.erase(old);
        }
        list_backends(server, former);
        retire_all(former);
        backend_lists.push_back(server.backend_list);
    }
    for (const Server& gone : servers_) retire_all(gone.backend_list->get());
    servers_ = std::move(next);
    if (!names_.empty()) next_round_.set(loop_.recent() + resolve_every_in_trouble);
    return backend_lists;
}

void UpstreamDirectory::list_backends(Server& server, Backends& former) {
    Backends backends;
    decltype(server.probes) probes;
    for (const UpstreamUrl& url : server.settings.upstreams) {
        const std::optional<IpAddress> literal = fixed_address(url);
        for (const IpAddress& address : literal ? std::vector{*literal} : names_[url.address.host].addresses) {
            const auto kept = std::find_if(former.begin(), former.end(), [&](const std::shared_ptr<Backend>& old) {
                return old->url() == url && old->endpoint().address == address;
            });
            const std::shared_ptr<Backend>& backend = backends.emplace_back(
                kept != former.end() ? *kept : std::make_shared<Backend>(url, address, server.tls));
            if (kept != former.end()) former.erase(kept);
            if (!server.settings.health) {
                backend->set_healthy(true);
            } else if (!probes.insert(server.probes.extract(backend.get())).inserted) {
                probes[backend.get()] =
                    std::make_unique<HealthProbe>(probe_connections_, backend, server.settings, log_);
            }
        }
    }
    server.probes = std::move(probes);
    server.backend_list->set(std::move(backends));
}

void UpstreamDirectory::on_deadline() {
    for (auto& [name, known] : names_) {
        if (known.asking || (loop_.recent() < known.asked_at + resolve_every && !is_in_trouble(name))) continue;
        known.asking = true;
        known.asked_at = loop_.recent();
        resolve_name(loop_, name,
                     [this, asked = name](std::vector<IpAddress> found) { on_resolved(asked, std::move(found)); });
    }
    if (!names_.empty()) next_round_.set(loop_.recent() + resolve_every_in_trouble);
}

bool UpstreamDirectory::is_in_trouble(const std::string& name) const {
    for (const Server& server : servers_) {
        for (const std::shared_ptr<Backend>& backend : server.backend_list->get()) {
            if (backend->url().address.host == name && !backend->is_up()) return true;
        }
    }
    return names_.at(name).addresses.empty();
}

void UpstreamDirectory::on_resolved(const std::string& name, std::vector<IpAddress> addresses) {
    const auto entry = names_.find(name);
    if (entry == names_.end()) return;
    Name& known = entry->second;
    known.asking = false;
    // When the resolver fails, the addresses last known are the best there are.
    if (addresses.empty() ||
        std::is_permutation(addresses.begin(), addresses.end(), known.addresses.begin(), known.addresses.end())) {
        return;
    }
    known.addresses = std::move(addresses);
    std::string listed;
    for (const IpAddress& address : known.addresses) listed += " " + address.to_string();
    log_.info(fmt::format("upstream {} is now at{}", name, listed));
    for (Server& server : servers_) {
        Backends former = server.backend_list->get();
        list_backends(server, former);
        retire_all(former);
    }
}

void UpstreamDirectory::report(MetricSink& sink) const {
    for (const Server& server : servers_) {
        // An upstream may be listed twice, for a double share.
        std::map<std::string, bool> up;
        for (const std::shared_ptr<Backend>& backend : server.backend_list->get())
            up[backend->describe()] |= backend->is_up();
        for (const auto& [upstream, is_up] : up) {
            sink.gauge("headgate_upstream_up", "Whether an upstream takes connections and passes its health check.",
                       {{"server", server.settings.name}, {"upstream", upstream}}, is_up ? 1 : 0);
        }
    }
}

}  // namespace headgate
