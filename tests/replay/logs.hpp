#pragma once

#include <fmt/core.h>

#include <stdexcept>

#include "replay/log_time.hpp"
#include "replay/replay.hpp"
#include "support/files.hpp"

namespace headgate::test {

// A line of JSON that many seconds into 2030.
inline std::string line_at(double seconds, const std::string& members = R"("ip": "192.0.2.1")") {
    const WallTime time = from_unix_seconds(1'893'456'000 + seconds).value();
    return fmt::format("{{\"time\": \"{}\"{}{}}}\n", format_utc(time, "%Y-%m-%dT%H:%M:%E*SZ"),
                       members.empty() ? "" : ", ", members);
}

inline Config rules_to_replay(const std::string& yaml) {
    const LoadResult result = parse_config(yaml, "rules.yaml", {.needs_upstream = false});
    if (!result.config) throw std::invalid_argument{result.errors.front()};
    return *result.config;
}

// Logs in files of their own.
class Logs {
public:
    explicit Logs(const std::vector<std::string>& contents) {
        for (const std::string& content : contents)
            paths.push_back(folder_.write(std::to_string(paths.size()), content));
    }

    std::vector<std::string> paths;

private:
    TempFolder folder_;
};

}  // namespace headgate::test
