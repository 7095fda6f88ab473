#pragma once

#include <span>
#include <string_view>

namespace headgate {

struct DescriptorEntry {
    std::string_view key;
    std::string_view value;
};

// One descriptor of a call to Envoy's rate-limit service. It takes the place of an HTTP request's head.
struct RateDescriptor {
    std::string_view domain;
    std::span<const DescriptorEntry> entries;
};

}  // namespace headgate
