#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "envoy/time_unit.hpp"

// The configuration of envoyproxy/ratelimit, as plain data.
namespace headgate::envoy {

struct ConfiguredLimit {
    std::uint32_t requests_per_unit = 0;
    // `unknown` for `unlimited`.
    TimeUnit unit = TimeUnit::unknown;
    std::string name;
    std::vector<std::string> replaces;
};

struct ConfiguredDescriptor {
    std::string key;
    // Empty for any value. Each `*` in it is any run of characters.
    std::string value;
    std::optional<ConfiguredLimit> limit;
    bool shadow_mode = false;
    bool share_threshold = false;
    std::vector<ConfiguredDescriptor> descriptors;

    [[nodiscard]] bool is_wildcard() const { return value.find('*') != std::string::npos; }
    [[nodiscard]] bool is_exact() const { return !value.empty() && !is_wildcard(); }
};

struct ConfiguredDomain {
    std::string name;
    std::vector<ConfiguredDescriptor> descriptors;
};

struct RatelimitConfig {
    std::vector<ConfiguredDomain> domains;
    // Each `FILE:LINE:COLUMN: text`. The notes name what has no equivalent here.
    std::vector<std::string> errors;
    std::vector<std::string> notes;

    // A domain that an earlier file has is merged into it.
    void add_file(const std::string& yaml, const std::filesystem::path& file);
};

}  // namespace headgate::envoy
