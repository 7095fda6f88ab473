#include "identity/request_facts.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "identity/field_values.hpp"
#include "identity/url_text.hpp"

namespace headgate {

RequestFacts::RequestFacts(const Clients& clients) : clients_{clients}, slots_(clients.attributes.all().size()) {
    for (const auto& database : clients.geoip) geoip_.emplace_back(*database);
    if (clients.tokens) token_reader_.emplace(*clients.tokens, clients.attributes);
}

void RequestFacts::begin(const Request& request) {
    ++request_number_;
    request_ = request;
    address_ = clients_.addresses.client_of(head().fields, request.peer);
    wants_body_ = false;
    token_.reset();
}

std::string_view RequestFacts::shown(const Attribute& attribute) {
    Fact& fact = resolved(attribute);
    if (fact.absent() || !fact.shown.empty()) return fact.shown;
    if (is_recorded() && Fingerprint::parse(fact.first())) return fact.first();
    append_shown(fact.shown, fact.first(), attribute.secret);
    return fact.shown;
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
        case AttributeKind::cookie: collect_cookie(fact, head().fields, attribute.name); break;
        case AttributeKind::query: collect_query(fact, head().query(), attribute.name); break;
        case AttributeKind::claim: resolve_claim(attribute, fact); break;
        case AttributeKind::json:
        case AttributeKind::form: resolve_body(attribute, fact); break;
        case AttributeKind::ip:
            if (is_recorded()) fact.add(request_.recorded->client);
            if (!fact.absent()) break;
            clients_.addresses.append_client(fact.draft(), address_);
            fact.commit();
            break;
        case AttributeKind::path:
            normalise_path(fact.draft(), head().path());
            fact.commit();
            break;
        case AttributeKind::server:
        case AttributeKind::param: break;
    }
    if (!attribute.ignores_case()) return;
    const std::span<std::string> values = fact.values();
    for (std::string& value : values) attribute.fold_case(value);
    // Values that differed only in case are one now.
    if (values.size() > 1 && std::equal(values.begin() + 1, values.end(), values.begin())) fact.conflicting = false;
}

void RequestFacts::resolve_user(Fact& user) {
    account_plan_ = {};
    if (is_recorded() && !request_.recorded->user.empty()) {
        take_recorded_user(user);
        return;
    }
    for (const Attribute& source : clients_.user_sources) {
        const Fact& sent = resolved(source);
        user.conflicting |= sent.conflicting;
        if (sent.absent()) continue;
        if (source.kind == AttributeKind::claim) {
            user.add(sent.first());
            return;
        }
        if (identify_by_credential(sent.first(), user)) return;
    }
}

void RequestFacts::take_recorded_user(Fact& user) {
    user.add(request_.recorded->user);
    if (!clients_.keys || !request_.recorded->plan.empty()) return;
    // The log may be older than the keys file, and name a user by its key's fingerprint.
    if (const auto fingerprint = Fingerprint::parse(user.first())) {
        if (const auto account = clients_.keys->find(*fingerprint)) account_plan_ = account->plan;
        return;
    }
    if (!plans_by_user_) plans_by_user_ = clients_.keys->plans_by_user();
    if (const auto found = plans_by_user_->find(user.first()); found != plans_by_user_->end())
        account_plan_ = found->second;
}

bool RequestFacts::identify_by_credential(const std::string& credential, Fact& user) {
    const auto recorded = is_recorded() ? Fingerprint::parse(credential) : std::nullopt;
    const Fingerprint fingerprint = recorded ? *recorded : Fingerprint::of(credential);
    if (clients_.keys) {
        const auto account = clients_.keys->find(fingerprint);
        if (!account) return false;
        account_plan_ = account->plan;
        user.add(account->user);
        if (!user.absent()) return true;
    }
    user.add(credential);
    fingerprint.append_to(user.shown);
    return true;
}

void RequestFacts::resolve_plan(Fact& plan) {
    if (is_recorded()) plan.add(request_.recorded->plan);
    if (plan.absent() && clients_.keys) {
        resolved(clients_.attributes[AttributeKind::user]);
        plan.add(account_plan_);
    }
    for (const Attribute& source : clients_.plan_sources) {
        if (plan.absent()) take_from(source, plan);
    }
    if (plan.absent()) plan.add("default");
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
    if (const auto network = clients_.networks.find(address_)) {
        location.add(clients_.network_names[*network]);
        return;
    }
    const std::span<const Attribute> sources{clients_.location_sources};
    for (const Attribute& source : sources.first(clients_.sources_before_geoip)) {
        if (take_from(source, location)) return;
    }
    places_.clear();
    for (GeoLookup& database : geoip_) {
        const Place* place = database.find(address_);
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

const TokenReading& RequestFacts::token() {
    if (token_) return *token_;
    token_.emplace();
    token_conflicts_ = false;
    if (!token_reader_) return *token_;
    for (const Attribute& source : clients_.tokens->sources) {
        const Fact& sent = resolved(source);
        if (sent.absent()) continue;
        std::string_view text = sent.first();
        if (starts_with_ignoring_case(text, "bearer ")) text = trim(text.substr(7));
        token_conflicts_ |= sent.conflicting;
        token_ = token_reader_->read(text, request_.time);
        if (token_->claims != nullptr) break;
    }
    return *token_;
}

void RequestFacts::resolve_claim(const Attribute& attribute, Fact& fact) {
    const std::vector<Claim>* claims = token().claims;
    fact.aliases = true;
    fact.conflicting = token_conflicts_;
    if (claims == nullptr) return;
    for (const Claim& claim : *claims) {
        if (claim.slot == attribute.slot) fact.add(claim.value);
    }
}

void RequestFacts::resolve_body(const Attribute& attribute, Fact& fact) {
    if (!request_.body) {
        wants_body_ = true;
    } else if (attribute.kind == AttributeKind::form) {
        collect_form(fact, head().fields, *request_.body, attribute.name);
    } else {
        std::string_view rest = *request_.body;
        json_.restart(attribute.pointer);
        while (const auto value = json_.next(rest)) fact.add(trim_typed(*value));
    }
}

}  // namespace headgate
