#pragma once

#include <map>
#include <stdexcept>
#include <string>

#include "config/config.hpp"

namespace headgate::test {

inline const std::string an_upstream = "upstream: http://127.0.0.1:9000\n";

inline LoadResult try_rules(const std::string& yaml, const std::filesystem::path& file = "r.yaml") {
    const auto environment = [](const std::string& name) -> std::optional<std::string> {
        const std::map<std::string, std::string> variables{{"PORT", "81"}, {"BLANK", ""}, {"SECRET", "s3cret: {x}\n"}};
        return variables.contains(name) ? std::optional{variables.at(name)} : std::nullopt;
    };
    return parse_config(yaml, file, {.environment = environment});
}

inline std::string joined(const std::vector<std::string>& lines) {
    std::string text;
    for (const std::string& line : lines) text += (text.empty() ? "" : "\n") + line;
    return text;
}

inline Config valid_rules(const std::string& yaml, const std::filesystem::path& file = "r.yaml") {
    const LoadResult result = try_rules(yaml, file);
    if (!result.config) throw std::invalid_argument{joined(result.errors)};
    return *result.config;
}

// A file with one limit, whose keys beside its name are `keys`.
inline std::string with_limit(const std::string& keys) {
    return an_upstream + "limits: [{name: r, " + keys + "}]\n";
}

}  // namespace headgate::test
