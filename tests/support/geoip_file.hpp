#pragma once

#include <string>
#include <utility>
#include <vector>

namespace headgate::test {

struct GeoNetwork {
    // IPv4, and apart from the others.
    std::string cidr;
    std::string country;
    std::string city;
    // If given, the record is these names and values in place of the country and the city.
    std::vector<std::pair<std::string, std::string>> flat;
};

// The bytes of a MaxMind City database that knows these networks.
[[nodiscard]] std::string geoip_file(const std::vector<GeoNetwork>& networks);

}  // namespace headgate::test
