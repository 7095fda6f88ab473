#pragma once

#include <string>

#include "replay/client_tally.hpp"
#include "replay/timeline.hpp"

// The drawings of the HTML report, as inline SVG.
namespace headgate {

// Of all requests, or with `limit`, of those that it matched.
[[nodiscard]] std::string timeline_figure(const Timeline& timeline, const TimeScale& scale, const LimitSpec* limit);
// How many clients peaked how far below or above the limit. Empty if there were none.
[[nodiscard]] std::string peak_figure(const ClientTally& clients, const LimitSpec& spec);
// The whole period as a line, with a mark on each step in which a client was refused.
[[nodiscard]] std::string refusal_strip(const StepMarks& marks, const TimeScale& scale, const LimitSpec& spec);

}  // namespace headgate
