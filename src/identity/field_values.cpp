#include "identity/field_values.hpp"

#include <absl/strings/escaping.h>

#include "base/text.hpp"
#include "identity/url_text.hpp"

namespace headgate {
namespace {

std::string_view without_quotes(std::string_view text) {
    return text.size() >= 2 && text.front() == '"' && text.back() == '"' ? text.substr(1, text.size() - 2) : text;
}

// What follows `scheme` in an Authorization field; empty for any other field or scheme.
std::string_view credentials_of(const Field& field, std::string_view scheme) {
    if (!equals_ignoring_case(field.name, "authorization") || !starts_with_ignoring_case(field.value, scheme))
        return {};
    const std::string_view rest = field.value.substr(scheme.size());
    return rest.starts_with(' ') || rest.starts_with('\t') ? trim(rest) : std::string_view{};
}

// The value of `; name=value` in a Content-Type or Content-Disposition.
std::string_view media_parameter(std::string_view field, std::string_view name) {
    while (!field.empty()) {
        std::string_view parameter = take_until(field, ';');
        if (equals_ignoring_case(trim(take_until(parameter, '=')), name)) return without_quotes(trim(parameter));
    }
    return {};
}

void collect_part(Fact& fact, std::string_view part, std::string_view name) {
    take_until(part, '\n');
    bool named = false;
    for (std::string_view line; !(line = trim_typed(take_until(part, '\n'))).empty();) {
        named |= starts_with_ignoring_case(line, "content-disposition:") &&
                 equals_ignoring_case(media_parameter(line, "name"), name);
    }
    if (named) fact.add(trim_typed(part));
}

void collect_multipart(Fact& fact, std::string_view body, std::string_view boundary, std::string_view name) {
    const auto find_delimiter = [&](std::size_t from) {
        for (std::size_t at = from; (at = body.find("--", at)) != std::string_view::npos; ++at) {
            if ((at == 0 || body[at - 1] == '\n') && body.substr(at + 2).starts_with(boundary)) return at;
        }
        return body.size();
    };
    for (std::size_t start = find_delimiter(0); start < body.size();) {
        const std::size_t end = find_delimiter(start + 2);
        collect_part(fact, body.substr(start, end - start), name);
        start = end;
    }
}

}  // namespace

std::string_view trim_typed(std::string_view text) {
    constexpr std::string_view blank = " \t\r\n\f\v";
    const std::size_t first = text.find_first_not_of(blank);
    return first == std::string_view::npos ? std::string_view{}
                                           : text.substr(first, text.find_last_not_of(blank) + 1 - first);
}

void collect_header(Fact& fact, const Fields& fields, std::string_view name) {
    for (const Field& field : fields) {
        if (equals_ignoring_case(field.name, name)) fact.add(trim(field.value));
    }
}

void collect_cookie(Fact& fact, const Fields& fields, std::string_view name) {
    for (const Field& field : fields) {
        if (!equals_ignoring_case(field.name, "cookie")) continue;
        for (std::string_view list = field.value; !list.empty();) {
            std::string_view cookie = take_until(list, ';');
            if (trim(take_until(cookie, '=')) != name) continue;
            // Most frameworks decode cookies, so `%41` must not be another session than `A`.
            append_decoded(fact.draft(), without_quotes(trim(cookie)), Plus::literal);
            fact.commit();
        }
    }
}

void collect_bearer(Fact& fact, const Fields& fields) {
    for (const Field& field : fields) {
        const std::string_view bearer = credentials_of(field, "bearer");
        const std::string_view token = bearer.empty() ? credentials_of(field, "token") : bearer;
        if (!token.empty()) fact.add(token);
    }
}

void collect_basic(Fact& fact, const Fields& fields) {
    for (const Field& field : fields) {
        const std::string_view encoded = credentials_of(field, "basic");
        if (!encoded.empty() && absl::Base64Unescape({encoded.data(), encoded.size()}, &fact.draft())) fact.commit();
    }
}

void collect_query(Fact& fact, std::string_view query, std::string_view name) {
    query = query.substr(0, query.find('#'));
    while (!query.empty()) {
        std::string_view pair = take_until(query, '&');
        std::string& text = fact.draft();
        append_decoded(text, take_until(pair, '='), Plus::space);
        if (text != name) continue;
        append_decoded(fact.draft(), pair, Plus::space);
        fact.commit();
    }
}

void collect_form(Fact& fact, const Fields& fields, std::string_view body, std::string_view name) {
    const std::string_view type = fields.find("content-type").value_or("");
    if (starts_with_ignoring_case(type, "multipart/")) {
        collect_multipart(fact, body, media_parameter(type, "boundary"), name);
        return;
    }
    while (!body.empty()) {
        std::string_view pair = take_until(body, '&');
        std::string& text = fact.draft();
        append_decoded(text, take_until(pair, '='), Plus::space);
        if (!equals_ignoring_case(text, name)) continue;
        text.clear();
        append_decoded(text, pair, Plus::space);
        text.assign(trim_typed(text));
        fact.commit();
    }
}

}  // namespace headgate
