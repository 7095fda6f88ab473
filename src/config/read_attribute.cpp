#include "config/read_attribute.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "config/near_miss.hpp"

namespace headgate {
namespace {

constexpr std::size_t max_name_length = 64;

constexpr std::array<std::string_view, 15> limit_attribute_kinds{"user",  "ip",    "location", "server", "method",
                                                                 "host",  "path",  "plan",     "header", "cookie",
                                                                 "query", "claim", "param",    "json",   "form"};

}  // namespace

Attribute parse_attribute(std::string_view text, std::span<const std::string_view> kinds) {
    if (text.find(':') == std::string_view::npos && text.find(',') != std::string_view::npos) {
        throw BadInput{"several values make a list; write [{}]", text};
    }
    std::string kind = lowercase(trim(take_until(text, ':')));
    if (std::find(kinds.begin(), kinds.end(), kind) == kinds.end()) {
        throw BadInput{"`{}` is no attribute that can stand here; {}", kind, advise_choice(kind, kinds)};
    }
    if (kind == "token") kind = "bearer";
    const std::vector<std::string_view>& names = attribute_kind_names();
    return make_attribute(static_cast<AttributeKind>(std::find(names.begin(), names.end(), kind) - names.begin()),
                          trim(text));
}

Attribute Vocabulary::attribute(const Setting& where, std::string_view text, Stage stage) {
    Attribute attribute = parse_attribute(text, limit_attribute_kinds);
    if (attribute.kind == AttributeKind::header && attribute.name == "host")
        attribute = make_attribute(AttributeKind::host);
    const AttributeKind kind = attribute.kind;
    if (stage == Stage::routing &&
        (attribute.in_body() || kind == AttributeKind::server || kind == AttributeKind::param)) {
        throw BadInput{"`{}` is not known yet when a server is chosen; use the path, the host or a header",
                       attribute.spelling};
    }
    if (kind == AttributeKind::user && !has_user) {
        throw BadInput{"nothing says who a `user` is; add `clients: {{user: header:X-API-Key}}` or another source"};
    }
    if (kind == AttributeKind::claim && !has_jwt) {
        throw BadInput{"claims come only from verified tokens; add `clients.jwt` with a secret, a key or a jwks"};
    }
    if (kind == AttributeKind::location && !clients.knows_locations()) {
        where.warn("every location is `unknown`; add `clients.location` or `clients.networks`");
    }
    if (kind == AttributeKind::plan) warn_if_no_plans(where);
    return clients.attributes.add(std::move(attribute));
}

void Vocabulary::warn_if_no_plans(const Setting& where) const {
    if (!clients.knows_plans()) where.warn("every plan is `default`; add `clients.plan`, or plans in `clients.keys`");
}

std::string Vocabulary::attribute_text(const Setting& value) {
    if (value.is_map() && value.entries().size() == 1) {
        const SettingEntry entry = value.entries().front();
        throw BadInput{"a space after the colon makes this a map; write `{}:{}`", entry.key.written(),
                       entry.value.written()};
    }
    return value.text();
}

std::string read_name(const Setting& value) {
    std::string name = value.text();
    const auto unfit = [](char c) {
        return c < ' ' || c > '~' || std::string_view{"\"\\/{}"}.find(c) != std::string_view::npos;
    };
    if (name.size() > max_name_length || std::any_of(name.begin(), name.end(), unfit)) {
        throw BadInput{"a name goes into headers and URLs; use up to {} ASCII characters, without \" \\ / {{ }}",
                       max_name_length};
    }
    return name;
}

}  // namespace headgate
