#include "identity/token_reader.hpp"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "identity/key_ring.hpp"

namespace headgate {
namespace {

using Json = nlohmann::json;

// Not an object if the part is damaged.
Json decode_token_part(std::string_view part) {
    std::string text;
    return decode_base64url(part, text) ? Json::parse(text, nullptr, false) : Json{};
}

const Json* member_of(const Json& value, const std::string& name) {
    if (value.is_array()) {
        const auto index = parse_integer<std::size_t>(name);
        return index && *index < value.size() ? &value[*index] : nullptr;
    }
    const auto found = value.find(name);
    return found == value.end() ? nullptr : &*found;
}

std::string_view text_member(const Json& object, const std::string& name) {
    const Json* member = member_of(object, name);
    return member != nullptr && member->is_string() ? member->get_ref<const std::string&>() : std::string_view{};
}

// A scalar as text, or each scalar of a list.
std::vector<std::string> claim_values(const Json* claim) {
    std::vector<std::string> values;
    if (claim == nullptr || claim->is_object()) return values;
    for (const Json& item : *claim) {
        if (item.is_string()) values.push_back(item.get<std::string>());
        if (item.is_number() || item.is_boolean()) values.push_back(item.dump());
    }
    return values;
}

const Json* find_claim(const Json& payload, const Attribute& attribute) {
    if (attribute.pointer.empty()) return member_of(payload, attribute.name);
    const Json* claim = &payload;
    for (const std::string& step : attribute.pointer) {
        if (claim != nullptr) claim = member_of(*claim, step);
    }
    return claim;
}

bool names_one_of(const Json* claim, const std::vector<std::string>& accepted) {
    const std::vector<std::string> named = claim_values(claim);
    return accepted.empty() ||
           std::find_first_of(named.begin(), named.end(), accepted.begin(), accepted.end()) != named.end();
}

bool read_time_claim(const Json* claim, double& seconds) {
    if (claim != nullptr && claim->is_number()) seconds = claim->get<double>();
    return claim == nullptr || claim->is_number();
}

std::string_view check_signature(KeyRing& ring, const Json& header, std::string_view message,
                                 std::string_view signature) {
    const std::string_view id = text_member(header, "kid");
    const std::string_view algorithm = text_member(header, "alg");
    bool tried = false;
    const auto keys = ring.keys();
    for (const SigningKey& key : *keys) {
        if (key.algorithm() != algorithm || (!id.empty() && !key.id().empty() && key.id() != id)) continue;
        if (key.verifies(message, signature)) return {};
        tried = true;
    }
    if (!tried || id.empty()) ring.hurry();
    return tried ? "has a wrong signature" : "names an algorithm or a key that is not configured";
}

}  // namespace

TokenReading TokenReader::read(std::string_view token, WallTime now) {
    if (token.size() > max_token) return {.problem = "is longer than 16 KiB"};
    if (const std::uint64_t edition = policy_.keys->edition(); edition != key_edition_) {
        key_edition_ = edition;
        cache_.clear();
        residents_.clear();
    }
    const Sha256 digest = sha256(token);
    auto known = cache_.find(digest);
    if (known == cache_.end()) {
        // Failures are not kept, or anyone could push the genuine tokens out.
        Verified verified{.expires = std::numeric_limits<double>::infinity()};
        if (const std::string_view problem = verify(token, verified); !problem.empty()) return {.problem = problem};
        make_room(digest);
        known = cache_.emplace(digest, std::move(verified)).first;
    }
    const double seconds = std::chrono::duration<double>{now.time_since_epoch()}.count();
    if (seconds >= known->second.expires) return {.problem = "has expired"};
    if (seconds < known->second.not_before) return {.problem = "is not valid yet"};
    return {.claims = &known->second.claims};
}

void TokenReader::make_room(const Sha256& newcomer) {
    if (residents_.size() < max_cached) {
        residents_.push_back(newcomer);
        return;
    }
    Sha256& evicted = residents_[absl::Hash<Sha256>{}(newcomer) % max_cached];
    cache_.erase(evicted);
    evicted = newcomer;
}

std::string_view TokenReader::verify(std::string_view token, Verified& verified) const {
    constexpr std::string_view malformed = "is not a signed JWT";
    if (std::count(token.begin(), token.end(), '.') != 2) return malformed;
    std::string_view rest = token;
    const Json header = decode_token_part(take_until(rest, '.'));
    const std::string_view encoded_payload = take_until(rest, '.');
    std::string signature;
    if (!header.is_object() || !decode_base64url(rest, signature) || signature.empty()) return malformed;
    if (header.contains("crit")) return "needs an extension (`crit`)";
    const auto problem = check_signature(*policy_.keys, header, token.substr(0, token.rfind('.')), signature);
    if (!problem.empty()) return problem;

    const Json payload = decode_token_part(encoded_payload);
    if (!payload.is_object() || !read_time_claim(member_of(payload, "exp"), verified.expires) ||
        !read_time_claim(member_of(payload, "nbf"), verified.not_before)) {
        return malformed;
    }
    if (!names_one_of(member_of(payload, "iss"), policy_.issuers)) return "is from another issuer";
    if (!names_one_of(member_of(payload, "aud"), policy_.audiences)) return "is for another audience";
    for (const Attribute& attribute : attributes_.all()) {
        if (attribute.kind != AttributeKind::claim) continue;
        for (std::string& value : claim_values(find_claim(payload, attribute))) {
            verified.claims.push_back({attribute.slot, std::move(value)});
        }
    }
    return {};
}

}  // namespace headgate
