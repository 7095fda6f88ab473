#pragma once

#include <string>

#include "replay/summary.hpp"

namespace headgate {

// One line of `--decisions`, with its end. `file` is left out if it is empty.
void append_decision_line(std::string& out, const Replayed& request, std::string_view file);

// What `--json` prints: one line.
[[nodiscard]] std::string json_report(const Summary& summary, const LimitSpecs& specs);

}  // namespace headgate
