#include "config/read_clients.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "config/read_selector.hpp"
#include "identity/key_ring.hpp"
#include "rules/rules.hpp"

namespace headgate {
namespace {

constexpr std::size_t max_network_list_mebibytes = 64;
constexpr std::size_t max_key_file_mebibytes = 1;
// RFC 7518, section 3.2.
constexpr std::size_t advised_secret_length = 32;

// Networks apart by lines, commas or spaces, with `#` comments.
void read_network_file(const std::filesystem::path& file, std::vector<Cidr>& networks) {
    std::string text = read_text_file(file, max_network_list_mebibytes);
    const char line_end = text.find('\n') == std::string::npos ? '\r' : '\n';
    std::replace_if(
        text.begin(), text.end(),
        [line_end](char c) { return c != line_end && std::string_view{",;\t\r\""}.find(c) != std::string_view::npos; },
        ' ');
    std::size_t number = 1;
    for (std::string_view rest = text; !rest.empty(); ++number) {
        std::string_view line = take_until(rest, line_end);
        for (line = line.substr(0, line.find('#')); !(line = trim(line)).empty();) {
            const auto network = Cidr::parse(take_until(line, ' '));
            if (!network) {
                throw BadInput{
                    "{}, line {}: this is not an address or a network; write one such as 192.0.2.0/24 on each line",
                    file.string(), number};
            }
            networks.push_back(*network);
        }
    }
}

std::vector<Cidr> read_networks(const Setting& list) {
    std::vector<Cidr> networks;
    list.each([&](const Setting& item) {
        const std::string text = Vocabulary::attribute_text(item);
        if (!starts_with_ignoring_case(text, "file:")) {
            networks.push_back(parse_network(text));
            return;
        }
        const std::filesystem::path file = item.input_file(trim(std::string_view{text}.substr(5)));
        const std::size_t before = networks.size();
        read_network_file(file, networks);
        // A list that failed to download must not silently change who is trusted.
        if (networks.size() == before) throw BadInput{"{} lists no network; fill it, or remove it here", file.string()};
    });
    return networks;
}

void read_named_networks(const Setting& map, Clients& clients) {
    std::vector<NetworkMap::Entry> entries;
    std::map<std::pair<IpAddress, unsigned>, std::size_t> owners;
    for (const SettingEntry& entry : map.entries()) {
        const std::size_t place = clients.network_names.size();
        clients.network_names.push_back(entry.key.written());
        if (entry.key.written().empty()) entry.key.error("this network has no name; give it one");
        for (const Cidr& network : read_networks(entry.value)) {
            const std::size_t owner = owners.emplace(std::pair{network.network, network.bits}, place).first->second;
            if (owner != place) {
                entry.value.error(fmt::format("{} belongs to `{}` already; keep it in one place", network.to_string(),
                                              clients.network_names[owner]));
                break;
            }
            entries.emplace_back(network, place);
        }
    }
    clients.networks = NetworkMap{std::move(entries)};
}

enum class Carries { credential, label };

Attribute read_source(const Setting& item, std::initializer_list<std::string_view> kinds, Carries carries,
                      Vocabulary& vocabulary) {
    Attribute source = parse_attribute(Vocabulary::attribute_text(item), kinds);
    if (source.kind == AttributeKind::claim) return vocabulary.attribute(item, source.spelling);
    source.secret |= carries == Carries::credential;
    const bool is_guarded =
        source.kind == AttributeKind::header && !vocabulary.clients.addresses.trusted_proxies.empty();
    if (carries == Carries::label && !is_guarded) {
        item.warn(fmt::format("any client can set `{}` and so choose its own {}; {}", source.spelling, item.name(),
                              source.kind == AttributeKind::header ? "list the proxies that set it in `trusted_proxies`"
                                                                   : "prefer `geoip:FILE` or `networks`"));
    }
    return vocabulary.clients.attributes.add(std::move(source));
}

void read_location_source(const Setting& item, Vocabulary& vocabulary) {
    Clients& clients = vocabulary.clients;
    const std::string text = Vocabulary::attribute_text(item);
    std::string_view file = text;
    if (!equals_ignoring_case(take_until(file, ':'), "geoip")) {
        clients.location_sources.push_back(
            read_source(item, {"header", "query", "claim", "geoip"}, Carries::label, vocabulary));
        if (clients.geoip.empty()) ++clients.sources_before_geoip;
        return;
    }
    if (trim(file).empty()) throw BadInput{"`geoip` needs a file; write `geoip:GeoLite2-Country.mmdb`"};
    clients.geoip.push_back(std::make_unique<const GeoDatabase>(item.input_file(trim(file))));
}

std::shared_ptr<KeyRing> read_key_file(const Setting& value, SigningKeys (*parse)(std::string_view)) {
    const std::filesystem::path file = value.input_file(value.text());
    const std::string text = read_text_file(file, max_key_file_mebibytes);
    try {
        return std::make_shared<KeyRing>(parse(text));
    } catch (const BadInput& problem) {
        throw BadInput{"{}: {}", file.string(), problem.what()};
    }
}

std::shared_ptr<KeyRing> follow_key_set(const Setting& value) {
    const LoadOptions& options = value.reading().options;
    if (options.previous != nullptr) {
        const std::optional<TokenPolicy>& before = options.previous->rules->clients.tokens;
        if (before && before->keys->url() == value.text()) return before->keys;
    }
    auto ring = std::make_shared<KeyRing>(value.text());
    if (const auto problem = ring->refresh()) {
        // A gateway must be able to start while its identity provider is down, but one that runs keeps its old rules.
        if (options.previous != nullptr) throw BadInput{"the JWKS cannot be fetched: {}", *problem};
        value.warn("no token is valid until the JWKS can be fetched: " + *problem);
    }
    if (options.background_log != nullptr) ring->keep_fresh(*options.background_log);
    return ring;
}

TokenPolicy read_token_policy(const Setting& map, Vocabulary& vocabulary) {
    TokenPolicy policy;
    const Section section{map, {"secret", "key", "jwks", "issuer", "audience", "from"}};
    section.one_of({"secret", "key", "jwks"});
    section.read("secret", [&](const Setting& value) {
        policy.keys = std::make_shared<KeyRing>(SigningKeys{SigningKey::from_secret(value.text())});
        if (value.text().size() < advised_secret_length) {
            value.warn("a secret this short can be guessed from one token; use 32 random bytes or more");
        }
    });
    section.read("key", [&](const Setting& value) { policy.keys = read_key_file(value, SigningKey::from_pem); });
    section.read("jwks", [&](const Setting& value) {
        const std::string text = value.text();
        const bool is_url = starts_with_ignoring_case(text, "https://") || starts_with_ignoring_case(text, "http://");
        policy.keys = is_url ? follow_key_set(value) : read_key_file(value, SigningKey::from_jwks);
    });
    section.read("issuer", [&](const Setting& list) {
        list.each([&](const Setting& item) { policy.issuers.push_back(item.text()); });
    });
    section.read("audience", [&](const Setting& list) {
        list.each([&](const Setting& item) { policy.audiences.push_back(item.text()); });
    });
    section.read("from", [&](const Setting& list) {
        list.each([&](const Setting& item) {
            policy.sources.push_back(
                read_source(item, {"bearer", "token", "header", "cookie", "query"}, Carries::credential, vocabulary));
        });
    });
    if (!section.has("from")) policy.sources = {vocabulary.clients.attributes[AttributeKind::bearer]};
    return policy;
}

void read_address_policy(const Section& section, AddressPolicy& policy) {
    section.read("trusted_proxies", [&](const Setting& list) {
        if (list.is("none") || list.is_empty_list()) return;
        const std::vector<Cidr> networks = read_networks(list);
        policy.trusted_proxies = NetworkMap{networks};
        const auto is_everyone = [](const Cidr& cidr) { return cidr.bits == (cidr.network.is_v4() ? 96U : 0U); };
        if (std::any_of(networks.begin(), networks.end(), is_everyone)) {
            list.warn("with every address trusted, any client can choose its own; list only your proxies");
        }
    });
    section.read("ip_header", [&](const Setting& value) {
        policy.header = value.text();
        if (!is_token(policy.header))
            throw BadInput{"`{}` is not a header's name; write one such as X-Real-IP", policy.header};
        if (!section.has("trusted_proxies")) {
            value.warn("`ip_header` is believed only from trusted proxies; list them in `trusted_proxies`");
        }
    });
    section.read("ipv6_prefix",
                 [&](const Setting& value) { policy.ipv6_prefix = static_cast<unsigned>(value.number(1, 128)); });
}

}  // namespace

bool read_clients(const Setting& map, Vocabulary& vocabulary) {
    Clients& clients = vocabulary.clients;
    const Section section{
        map, {"trusted_proxies", "ip_header", "ipv6_prefix", "user", "location", "networks", "keys", "plan", "jwt"}};
    vocabulary.has_user = section.has("user");
    vocabulary.has_jwt = section.has("jwt");
    read_address_policy(section, clients.addresses);
    section.read("jwt", [&](const Setting& value) { clients.tokens = read_token_policy(value, vocabulary); });
    section.read("user", [&](const Setting& list) {
        list.each([&](const Setting& item) {
            clients.user_sources.push_back(
                read_source(item, {"header", "cookie", "query", "bearer", "token", "basic", "claim"},
                            Carries::credential, vocabulary));
        });
    });
    section.read("keys", [&](const Setting& value) {
        const std::filesystem::path file = value.input_file(value.text());
        clients.keys.emplace(read_text_file(file, KeyDirectory::max_mebibytes), file.string());
        const auto is_claim = [](const Attribute& source) { return source.kind == AttributeKind::claim; };
        const std::vector<Attribute>& sources = clients.user_sources;
        if (!vocabulary.has_user || (!sources.empty() && std::all_of(sources.begin(), sources.end(), is_claim))) {
            throw BadInput{"nothing says where a request has its key; add `user: header:X-API-Key` or another source"};
        }
        if (const std::string& column = clients.keys->unread_user_column(); !column.empty()) {
            value.warn(fmt::format("the column `{}` of {} is not read, so each key counts alone; name it `user`",
                                   column, file.string()));
        }
        if (clients.keys->size() == 0)
            value.warn(fmt::format("{} lists no key, so nobody is a user; add rows", file.string()));
    });
    section.read("plan", [&](const Setting& list) {
        list.each([&](const Setting& item) {
            clients.plan_sources.push_back(read_source(item, {"claim", "header"}, Carries::label, vocabulary));
        });
    });
    section.read("networks", [&](const Setting& value) { read_named_networks(value, clients); });
    section.read("location", [&](const Setting& list) {
        list.each([&](const Setting& item) { read_location_source(item, vocabulary); });
    });
    return section.has("trusted_proxies");
}

}  // namespace headgate
