#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headgate {

using QueryParameters = std::vector<std::pair<std::string, std::string>>;

[[nodiscard]] QueryParameters parse_query(std::string_view query);
// Takes the parameter of that name out of the list.
[[nodiscard]] std::optional<std::string> take_parameter(QueryParameters& parameters, std::string_view name);

}  // namespace headgate
