#include <fmt/core.h>

#include "app/commands.hpp"
#include "app/progress_bar.hpp"
#include "config/quantities.hpp"
#include "replay/suggest.hpp"
#include "replay/text_report.hpp"

namespace headgate {

int suggest_command(const std::vector<std::string>& logs, const std::string& share) {
    const unsigned basis_points = parse_percentage(share);
    const Suggestion suggestion = [&] {
        ProgressBar progress;
        return suggest_rules(logs, basis_points, std::bind_front(&ProgressBar::show, &progress));
    }();
    fmt::print("{}", suggestion.rules);
    for (const std::string& line : describe_flaws(suggestion.flaws)) fmt::print(stderr, "{}\n", line);
    return exit_done;
}

}  // namespace headgate
