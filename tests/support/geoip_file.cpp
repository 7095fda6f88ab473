#include "support/geoip_file.hpp"

#include <array>

#include "base/address.hpp"

// By the MaxMind DB format, version 2.0, for values shorter than 29 bytes.
namespace headgate::test {
namespace {

std::string big_endian(std::size_t value, int bytes) {
    std::string text;
    while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
    return text;
}

std::string mmdb_text(const std::string& text) {
    return big_endian(2 << 5 | text.size(), 1) + text;
}

std::string mmdb_map(const std::vector<std::pair<std::string, std::string>>& members) {
    std::string map = big_endian(7 << 5 | members.size(), 1);
    for (const auto& [name, value] : members) map += mmdb_text(name) + value;
    return map;
}

std::string mmdb_metadata(std::size_t nodes) {
    const auto uint16 = [](std::size_t value) { return big_endian(5 << 5 | 2, 1) + big_endian(value, 2); };
    return "\xAB\xCD\xEF"
           "MaxMind.com" +
           mmdb_map({{"node_count", big_endian(6 << 5 | 4, 1) + big_endian(nodes, 4)},
                     {"record_size", uint16(24)},
                     {"ip_version", uint16(4)},
                     {"database_type", mmdb_text("City")},
                     {"languages", big_endian(0x0104, 2) + mmdb_text("en")},
                     {"binary_format_major_version", uint16(2)},
                     {"binary_format_minor_version", uint16(0)},
                     {"build_epoch", big_endian(0x010201, 3)},
                     {"description", mmdb_map({{"en", mmdb_text("for tests")}})}});
}

}  // namespace

std::string geoip_file(const std::vector<GeoNetwork>& networks) {
    struct Branch {
        // The root is no child, so 0 is none.
        std::size_t child = 0;
        std::optional<std::size_t> record;
    };
    std::vector<std::array<Branch, 2>> nodes(1);
    std::string records;
    for (const GeoNetwork& network : networks) {
        const Cidr cidr = Cidr::parse(network.cidr).value();
        std::size_t node = 0;
        for (unsigned bit = 96; bit < cidr.bits; ++bit) {
            Branch& branch = nodes[node][cidr.network.bytes()[bit / 8] >> (7 - bit % 8) & 1];
            if (bit + 1 == cidr.bits) {
                branch.record = records.size();
                break;
            }
            if (branch.child == 0) branch.child = nodes.size();
            node = branch.child;
            if (node == nodes.size()) nodes.emplace_back();
        }
        auto flat = network.flat;
        for (auto& [name, value] : flat) value = mmdb_text(value);
        records += !flat.empty()
                       ? mmdb_map(flat)
                       : mmdb_map({{"country", mmdb_map({{"iso_code", mmdb_text(network.country)}})},
                                   {"city", mmdb_map({{"names", mmdb_map({{"en", mmdb_text(network.city)}})}})}});
    }
    const std::string separator(16, '\0');
    std::string tree;
    for (const auto& node : nodes) {
        for (const Branch& branch : node) {
            const std::size_t unknown = nodes.size();
            tree += big_endian(branch.record       ? unknown + separator.size() + *branch.record
                               : branch.child != 0 ? branch.child
                                                   : unknown,
                               3);
        }
    }
    return tree + separator + records + mmdb_metadata(nodes.size());
}

}  // namespace headgate::test
