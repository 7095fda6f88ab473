#include "admin/query.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "identity/url_text.hpp"

namespace headgate {

QueryParameters parse_query(std::string_view query) {
    QueryParameters parameters;
    while (!query.empty()) {
        std::string_view value = take_until(query, '&');
        if (value.empty()) continue;
        const std::string_view name = take_until(value, '=');
        auto& parameter = parameters.emplace_back();
        append_decoded(parameter.first, name, Plus::space);
        append_decoded(parameter.second, value, Plus::space);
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
