#pragma once

#include <string>

#include "config/config.hpp"
#include "rules/rule_evaluator.hpp"

namespace headgate {

// Who a request is from, where it goes, and whether each limit applies to it, as lines of text. It shows no credential.
[[nodiscard]] std::string explain_request(const Config& config, const EvaluationInput& input);

}  // namespace headgate
