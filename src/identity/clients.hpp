#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "identity/attribute.hpp"
#include "identity/client_address.hpp"
#include "identity/geoip.hpp"
#include "identity/key_directory.hpp"
#include "identity/token_reader.hpp"

namespace headgate {

// How requests are attributed: the `clients` section, compiled.
struct Clients {
    // Every attribute that the rules use, here or in a limit.
    AttributeTable attributes;
    AddressPolicy addresses;

    std::vector<Attribute> user_sources;
    std::optional<KeyDirectory> keys;
    std::vector<Attribute> plan_sources;
    std::optional<TokenPolicy> tokens;

    // Its values are positions in `network_names`.
    NetworkMap networks;
    std::vector<std::string> network_names;
    std::vector<Attribute> location_sources;
    // Consulted together, after the first `sources_before_geoip` of `location_sources`.
    std::vector<std::unique_ptr<const GeoDatabase>> geoip;
    std::size_t sources_before_geoip = 0;

    [[nodiscard]] bool knows_locations() const {
        return !networks.empty() || !location_sources.empty() || !geoip.empty();
    }
    [[nodiscard]] bool knows_plans() const { return !plan_sources.empty() || (keys && keys->has_plans()); }
};

}  // namespace headgate
