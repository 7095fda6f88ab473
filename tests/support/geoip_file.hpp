#pragma once

#include <string>
#include <vector>

namespace headgate::test {

struct GeoNetwork {
    // IPv4, and apart from the others.
    std::string cidr;
    std::string country;
    std::string city;
};

// The bytes of a MaxMind City database that knows these networks.
[[nodiscard]] std::string geoip_file(const std::vector<GeoNetwork>& networks);

}  // namespace headgate::test
