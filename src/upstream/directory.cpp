#include "upstream/directory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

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

bool connects_alike(const ServerSettings& a, const ServerSettings& b) {
    return a.tls == b.tls && a.protocol == b.protocol;
}

// Equal for servers that may be of one group, if they also connect alike. A health check is one server's own.
std::string group_key(const ServerSettings& server) {
    if (server.health) return "server " + server.name;
    std::string key = fmt::format("{} {}", server.timeouts.connect.count(), server.timeouts.pool.count());
    for (const UpstreamUrl& url : server.upstreams) key += ' ' + url.to_string();
    return key;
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
    std::vector<Group> next;
    std::vector<std::shared_ptr<const BackendList>> backend_lists;
    std::map<std::string, std::vector<std::size_t>> by_key;
    for (const ServerSettings& settings : servers) {
        std::vector<std::size_t>& candidates = by_key[group_key(settings)];
        auto position = std::find_if(candidates.begin(), candidates.end(),
                                     [&](std::size_t other) { return connects_alike(next[other].settings, settings); });
        if (position == candidates.end()) {
            position = candidates.insert(position, next.size());
            next.push_back({settings, {}, tls_for(settings, next), std::make_shared<BackendList>()});
        }
        next[*position].server_names.push_back(settings.name);
        backend_lists.push_back(next[*position].backend_list);
    }

    std::erase_if(names_, [&resolved](const auto& entry) { return !resolved.contains(entry.first); });
    for (const auto& [name, addresses] : resolved) {
        Name& known = names_[name];
        known.asked_at = loop_.tick().steady;
        if (!addresses.empty()) known.addresses = addresses;
        if (known.addresses.empty())
            log_.warn(fmt::format("upstream {} has no address; it will be asked for again", name));
    }
    std::map<std::string_view, Group*> old_group_of;
    for (Group& old : groups_) {
        for (const std::string& name : old.server_names) old_group_of[name] = &old;
    }
    for (Group& group : next) {
        Backends former;
        // An old group's backends go to one new group only, which drops the old list to say so.
        for (const std::string& name : group.server_names) {
            const auto old = old_group_of.find(name);
            if (old == old_group_of.end() || !old->second->backend_list ||
                !connects_alike(old->second->settings, group.settings)) {
                continue;
            }
            former = std::exchange(old->second->backend_list, nullptr)->get();
            break;
        }
        list_backends(group, former);
        retire_all(former);
    }
    for (const Group& gone : groups_) {
        if (gone.backend_list) retire_all(gone.backend_list->get());
    }
    groups_ = std::move(next);
    if (!names_.empty()) next_round_.set(loop_.recent() + resolve_every_in_trouble);
    return backend_lists;
}

// Null for plain upstreams. Reading the system's authorities is slow, so each kind of context is made once.
std::shared_ptr<const ClientTls> UpstreamDirectory::tls_for(const ServerSettings& settings,
                                                            const std::vector<Group>& next) const {
    const auto& urls = settings.upstreams;
    if (std::none_of(urls.begin(), urls.end(), [](const UpstreamUrl& url) { return url.tls; })) return nullptr;
    for (const std::vector<Group>* groups : {&groups_, &next}) {
        for (const Group& group : *groups) {
            if (group.tls && connects_alike(group.settings, settings)) return group.tls;
        }
    }
    return std::make_shared<ClientTls>(settings.tls, settings.protocol);
}

void UpstreamDirectory::list_backends(Group& group, Backends& former) {
    Backends backends;
    decltype(group.probes) probes;
    for (const UpstreamUrl& url : group.settings.upstreams) {
        const std::optional<IpAddress> literal = fixed_address(url);
        for (const IpAddress& address : literal ? std::vector{*literal} : names_[url.address.host].addresses) {
            const auto kept = std::find_if(former.begin(), former.end(), [&](const std::shared_ptr<Backend>& old) {
                return old->url() == url && old->endpoint().address == address;
            });
            const std::shared_ptr<Backend>& backend = backends.emplace_back(
                kept != former.end() ? *kept : std::make_shared<Backend>(url, address, group.tls));
            if (kept != former.end()) former.erase(kept);
            if (!group.settings.health) {
                backend->set_healthy(true);
            } else if (!probes.insert(group.probes.extract(backend.get())).inserted) {
                probes[backend.get()] =
                    std::make_unique<HealthProbe>(probe_connections_, backend, group.settings, log_);
            }
        }
    }
    group.probes = std::move(probes);
    group.backend_list->set(std::move(backends));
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
    for (const Group& group : groups_) {
        for (const std::shared_ptr<Backend>& backend : group.backend_list->get()) {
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
    for (Group& group : groups_) {
        Backends former = group.backend_list->get();
        list_backends(group, former);
        retire_all(former);
    }
}

void UpstreamDirectory::report(MetricSink& sink) const {
    for (const Group& group : groups_) {
        // An upstream may be listed twice, for a double share.
        std::map<std::string, bool> up;
        for (const std::shared_ptr<Backend>& backend : group.backend_list->get())
            up[backend->describe()] |= backend->is_up();
        for (const std::string& server : group.server_names) {
            for (const auto& [upstream, is_up] : up) {
                sink.gauge("headgate_upstream_up", "Whether an upstream takes connections and passes its health check.",
                           {{"server", server}, {"upstream", upstream}}, is_up ? 1 : 0);
            }
        }
    }
}

}  // namespace headgate
