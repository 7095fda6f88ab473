#pragma once

#include <absl/container/flat_hash_map.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/address.hpp"

struct MMDB_s;

namespace headgate {

// What one database knows of an address.
struct Place {
    // The ISO code, or empty.
    std::string country;
    // Its other names, in lower case: `continent:eu`, `us-wa`, `city:london`, `as29518`.
    std::vector<std::string> aliases;
};

// A MaxMind City, Country or ASN file. Immutable.
class GeoDatabase {
public:
    static constexpr std::size_t max_mebibytes = 1024;

    // Throws BadInput.
    explicit GeoDatabase(const std::filesystem::path& file);
    GeoDatabase(const GeoDatabase&) = delete;
    GeoDatabase& operator=(const GeoDatabase&) = delete;
    ~GeoDatabase();

private:
    friend class GeoLookup;
    std::unique_ptr<MMDB_s> database_;
};

// One thread's way into a database. Decoding a record costs far more than finding it, so decoded ones are kept.
class GeoLookup {
public:
    explicit GeoLookup(const GeoDatabase& database) : database_{database.database_.get()} {}

    // Null for an unknown address. Valid until the next call.
    [[nodiscard]] const Place* find(const IpAddress& address);

private:
    const MMDB_s* database_;
    absl::flat_hash_map<std::uint32_t, Place> places_;
};

}  // namespace headgate
