#include "admin/query.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace headgate {

namespace {

std::string decode_query_part(std::string_view part) {
    std::string spaced{part};
    std::replace(spaced.begin(), spaced.end(), '+', ' ');
    return decode_path_segment(spaced);
}

}  // namespace

std::string decode_path_segment(std::string_view segment) {
    std::string text;
    while (!segment.empty()) {
        const bool may_be_escape = segment.front() == '%' && segment.size() >= 3;
        const auto byte = may_be_escape ? parse_integer<unsigned char>(segment.substr(1, 2), 16) : std::nullopt;
        text += byte ? static_cast<char>(*byte) : segment.front();
        segment.remove_prefix(byte ? 3 : 1);
    }
    return text;
}

QueryParameters parse_query(std::string_view query) {
    QueryParameters parameters;
    while (!query.empty()) {
        std::string_view value = take_until(query, '&');
        if (value.empty()) continue;
        const std::string_view name = take_until(value, '=');
        parameters.emplace_back(decode_query_part(name), decode_query_part(value));
    }
    return parameters;
}

std::optional<std::string> take_parameter(QueryParameters& parameters, std::string_view name) {
    const auto found = std::find_if(parameters.begin(), parameters.end(),
                                    [&](const auto& parameter) { return parameter.first == name; });
    if (found == parameters.end()) return std::nullopt;
    std::string value = std::move(found->second);
    parameters.erase(found);
    return value;
}

}  // namespace headgate
