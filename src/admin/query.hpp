#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headgate {

struct LimitRule;

using QueryParameters = std::vector<std::pair<std::string, std::string>>;

[[nodiscard]] QueryParameters parse_query(std::string_view query);
// Takes the parameter of that name out of the list.
[[nodiscard]] std::optional<std::string> take_parameter(QueryParameters& parameters, std::string_view name);

// `path?name=value&...`
[[nodiscard]] std::string target_of(std::string_view path, const QueryParameters& parameters);

// The rest throw BadInput.
// Takes `max` out of the list.
[[nodiscard]] std::size_t take_page_size(QueryParameters& parameters, std::size_t usual, std::size_t most,
                                         std::size_t least = 1);
void refuse_repeated_parameters(const QueryParameters& parameters);
// For when the route has taken those that it knows, which `known` lists in words.
void refuse_other_parameters(const QueryParameters& parameters, std::string_view known);
// Allows only those that name one of the limit's keys.
void refuse_unknown_attributes(const QueryParameters& parameters, const LimitRule& rule);

}  // namespace headgate
