#pragma once

#include <string>
#include <vector>

#include "replay/replay.hpp"

namespace headgate {

struct SuggestOptions {
    std::vector<FieldSource> fields;
    // Balancers whose X-Forwarded-For names the client.
    std::vector<Cidr> trusted_proxies;
    ProgressListener on_progress;
};

struct Suggestion {
    // A whole rules file, with the evidence in its comments.
    std::string rules;
    LogFlaws flaws;
};

// Limits that would have refused at most `basis_points` in 10,000 of the logs' clients. Throws BadInput.
[[nodiscard]] Suggestion suggest_rules(const std::vector<std::string>& logs, unsigned basis_points,
                                       const SuggestOptions& options = {});

}  // namespace headgate
