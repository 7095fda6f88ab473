#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headgate {

enum class AttributeKind : std::uint8_t {
    user,
    ip,
    location,
    plan,
    server,
    method,
    host,
    path,
    model,
    domain,
    descriptor_keys,
    // These two only serve as sources of a user or a token.
    bearer,
    basic,
    // The rest take a name.
    header,
    cookie,
    query,
    claim,
    param,
    json,
    form,
    key,
    descriptor,
};

// Something that a request may have, such as `ip` or `header:X-Tenant`.
struct Attribute {
    AttributeKind kind = AttributeKind::ip;
    std::string name;
    // The one way to write it: `header:x-tenant`.
    std::string spelling;
    // The steps of a name that is a JSON pointer.
    std::vector<std::string> pointer;
    // Its values are credentials, and are shown only as fingerprints.
    bool secret = false;
    // Its place in an AttributeTable.
    std::size_t slot = 0;

    [[nodiscard]] bool in_body() const { return kind == AttributeKind::json || kind == AttributeKind::form; }
    [[nodiscard]] bool may_need_body() const { return in_body() || kind == AttributeKind::model; }
    // It comes from a call to Envoy's rate-limit service.
    [[nodiscard]] bool in_descriptor() const {
        return kind == AttributeKind::domain || kind == AttributeKind::descriptor_keys ||
               kind == AttributeKind::descriptor;
    }
    // It tells who sent a request, and not what the request asks for.
    [[nodiscard]] bool describes_caller() const;
    [[nodiscard]] bool ignores_case() const;
    // Brings a value to the letter case in which this attribute's values are compared.
    void fold_case(std::string& value) const;
};

// How each kind is written, in the order of AttributeKind.
[[nodiscard]] const std::vector<std::string_view>& attribute_kind_names();

// Throws BadInput if `name` does not suit `kind`.
[[nodiscard]] Attribute make_attribute(AttributeKind kind, std::string_view name = {});

// The steps of an RFC 6901 pointer. Throws BadInput.
[[nodiscard]] std::vector<std::string> parse_json_pointer(std::string_view text);

// Whether a field or parameter of that name usually carries a credential.
[[nodiscard]] bool sounds_secret(std::string_view name);

// The attributes that a rules file uses, numbered so that a request works each out once.
// Those without a name come first, in the order of AttributeKind.
class AttributeTable {
public:
    AttributeTable();

    // Returns the attribute with its slot. It is secret if it ever was added as such.
    Attribute add(Attribute attribute);

    [[nodiscard]] const Attribute& operator[](AttributeKind nameless) const {
        return all_[static_cast<std::size_t>(nameless)];
    }
    [[nodiscard]] const std::vector<Attribute>& all() const { return all_; }

private:
    std::vector<Attribute> all_;
};

}  // namespace headgate
