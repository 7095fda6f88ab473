#pragma once

#include <functional>
#include <string>
#include <vector>

#include "replay/summary.hpp"

namespace headgate {

// How many lines are read, at most, to learn what a log has before its first request is judged.
inline constexpr std::size_t lines_looked_ahead = 100'000;

// Called now and then with the requests so far, and the share of the input that was read if that is known.
using ProgressListener = std::function<void(std::uint64_t, std::optional<double>)>;
inline constexpr std::uint64_t requests_between_progress = 1 << 16;

struct ReplayOptions {
    std::vector<FieldSource> fields;
    bool follows_peaks = false;
    // Gets each request's decision as a line of JSON. May be empty, as may the next.
    std::function<void(std::string_view)> on_decision;
    ProgressListener on_progress;
};

// `-` among `logs` is standard input. Throws BadInput.
[[nodiscard]] Summary replay_logs(const Config& config, const std::vector<std::string>& logs,
                                  const ReplayOptions& options = {});

}  // namespace headgate
