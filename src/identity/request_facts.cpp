#include "identity/request_facts.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "identity/field_values.hpp"
#include "identity/url_text.hpp"

namespace headgate {

RequestFacts::RequestFacts(const Clients& clients) : clients_{clients}, slots_(clients.attributes.all().size()) {
    acquire_files();
    for (const TokenPolicy& policy : clients.tokens) token_readers_.emplace_back(policy, clients.attributes);
}

void RequestFacts::take_over(RequestFacts& old) {
    for (TokenReader& reader : token_readers_) {
        for (TokenReader& old_reader : old.token_readers_) reader.take_over(old_reader);
    }
    clients_.keys.supersede(old.clients_.keys);
    clients_.geoip.supersede(old.clients_.geoip);
    old.is_superseded_ = true;
    old.release_files();
}

void RequestFacts::acquire_files() {
    release_files();
    keys_.file = clients_.keys.get();
    geo_databases_ = clients_.geoip.get();
    if (!geo_databases_) return;
    for (const auto& database : *geo_databases_) geoip_.emplace_back(*database);
}

void RequestFacts::release_files() {
    keys_by_user_.reset();
    keys_.file.reset();
    geoip_.clear();
    geo_databases_.reset();
}

void RequestFacts::begin(const Request& request) {
    if (is_superseded_) acquire_files();
    ++request_number_;
    request_ = request;
    client_ = clients_.addresses.client_of(head().fields, request.peer);
    body_use_ = {};
    awaits_keys_ = has_read_tokens_ = false;
    token_problem_ = TokenProblem::none;
}

std::string_view RequestFacts::shown(const Attribute& attribute, std::size_t position) {
    Fact& fact = resolved(attribute);
    if (fact.absent()) return {};
    std::string& text = fact.shown(position);
    if (!text.empty()) return text;
    const std::string& value = fact.values()[position];
    if (is_recorded() && Fingerprint::parse(value)) return value;
    append_shown(text, value, attribute.secret);
    return text;
}

std::string_view RequestFacts::location_name() {
    resolved(clients_.attributes[AttributeKind::location]);
    return location_name_;
}

void RequestFacts::resolve(const Attribute& attribute, Fact& fact) {
    fact.clear();
    switch (attribute.kind) {
        case AttributeKind::user: resolve_user(fact); break;
        case AttributeKind::location: resolve_location(fact); break;
        case AttributeKind::plan: resolve_plan(fact); break;
        case AttributeKind::method: fact.add(head().method); break;
        case AttributeKind::host: fact.add(bare_host(head().host)); break;
        case AttributeKind::bearer: collect_bearer(fact, head().fields); break;
        case AttributeKind::basic: collect_basic(fact, head().fields); break;
        case AttributeKind::header: collect_header(fact, head().fields, attribute.name); break;
        case AttributeKind::cookie:
            collect_cookie(fact, head().fields, attribute.name);
            fact.count_each();
            break;
        case AttributeKind::query: collect_query(fact, head().query(), attribute.name); break;
        case AttributeKind::claim: resolve_claim(attribute, fact); break;
        case AttributeKind::key: resolve_key_field(attribute, fact); break;
        case AttributeKind::domain:
        case AttributeKind::descriptor_keys:
        case AttributeKind::descriptor: resolve_descriptor(attribute, fact); break;
        case AttributeKind::json:
        case AttributeKind::form: resolve_body(attribute, fact); break;
        case AttributeKind::ip:
            if (is_recorded()) fact.add(request_.recorded->client);
            if (!fact.absent()) break;
            clients_.addresses.append_client(fact.draft(), address());
            fact.commit();
            break;
        case AttributeKind::path:
            normalise_path(fact.draft(), head().path());
            fact.commit();
            break;
        case AttributeKind::server:
        case AttributeKind::model:
        case AttributeKind::param: break;
    }
    if (!attribute.ignores_case()) return;
    const std::span<std::string> values = fact.values();
    for (std::string& value : values) attribute.fold_case(value);
    // Values that differed only in case are one now.
    if (values.size() > 1 && std::equal(values.begin() + 1, values.end(), values.begin())) fact.conflicting = false;
}

void RequestFacts::resolve_descriptor(const Attribute& attribute, Fact& fact) const {
    if (request_.descriptor == nullptr) return;
    const RateDescriptor& descriptor = *request_.descriptor;
    std::string& text = fact.draft();
    if (attribute.kind == AttributeKind::domain) text = descriptor.domain;
    bool is_present = false;
    for (const DescriptorEntry& entry : descriptor.entries) {
        const bool is_wanted = attribute.kind == AttributeKind::descriptor_keys ||
                               (attribute.kind == AttributeKind::descriptor && entry.key == attribute.name);
        if (!is_wanted) continue;
        // A key that stands twice in a descriptor has both values, in order.
        if (is_present) text += ',';
        text += attribute.kind == AttributeKind::descriptor ? entry.value : entry.key;
        is_present = true;
    }
    // An empty value has a counter too, or sending one would escape the limit.
    if (is_present && text.empty()) text = R"("")";
    fact.commit();
}

void RequestFacts::resolve_location(Fact& location) {
    locate(location);
    // Where the log and the databases agree, the place keeps its other names.
    const std::string_view recorded = is_recorded() ? request_.recorded->location : std::string_view{};
    if (!recorded.empty() && !equals_ignoring_case(recorded, location.first())) {
        location.clear();
        location.add(recorded);
    }
    location_name_.clear();
    append_shown(location_name_, location.first(), false);
}

void RequestFacts::locate(Fact& location) {
    if (const auto network = clients_.networks.find(address())) {
        location.add(clients_.network_names[*network]);
        return;
    }
    const std::span<const Attribute> sources{clients_.location_sources};
    for (const Attribute& source : sources.first(clients_.sources_before_geoip)) {
        if (take_from(source, location)) return;
    }
    places_.clear();
    for (GeoLookup& database : geoip_) {
        const Place* place = database.find(address());
        if (place == nullptr) continue;
        places_.push_back(place);
        if (location.absent()) location.add(place->country);
    }
    for (const Attribute& source : sources.subspan(clients_.sources_before_geoip)) {
        if (location.absent()) take_from(source, location);
    }
    if (location.absent()) location.add("unknown");
    location.aliases |= !location.conflicting;
    for (const Place* place : places_) {
        for (const std::string& alias : place->aliases) location.add(alias);
    }
}

// A location or a plan in a header counts only from a trusted proxy, once there are any.
bool RequestFacts::take_from(const Attribute& source, Fact& fact) {
    const NetworkMap& trusted = clients_.addresses.trusted_proxies;
    if (source.kind == AttributeKind::header && !is_recorded() && !trusted.empty() &&
        !trusted.contains(request_.peer)) {
        return false;
    }
    const Fact& sent = resolved(source);
    fact.aliases = sent.aliases;
    for (const std::string& value : sent.values()) fact.add(value);
    return !fact.absent();
}

void RequestFacts::resolve_body(const Attribute& attribute, Fact& fact) {
    body_use_.fields = true;
    if (!request_.body) return;
    if (attribute.kind == AttributeKind::form) {
        collect_form(fact, head().fields, *request_.body, attribute.name);
    } else {
        std::string_view rest = *request_.body;
        json_.restart(attribute.pointer);
        while (const auto value = json_.next(rest)) fact.add(trim_typed(*value));
    }
}

}  // namespace headgate
