#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "accounts/database.hpp"
#include "accounts/managed_keys.hpp"

// The table of managed keys. A change takes the `revision` that Replica::commit gives.
namespace headgate {

struct KeyRecord {
    Fingerprint id;
    std::string user;
    std::string plan;
    ManagedKey::Fields fields;
    WallTime expires = WallTime::max();
    WallTime created;
};

// Nothing for a key that was revoked.
[[nodiscard]] std::optional<KeyRecord> find_key_record(Database& database, const Fingerprint& id);
// Up to `most` keys whose id comes after `after`, by id.
[[nodiscard]] std::vector<KeyRecord> list_key_records(Database& database, const std::optional<std::string>& user,
                                                      const std::string& after, std::int64_t most);
// Adds the key, or replaces the one with its id.
void save_key_record(Database& database, const KeyRecord& key, std::int64_t revision);
void revoke_key_record(Database& database, const Fingerprint& id, WallTime now, std::int64_t revision);

// Applies to `keys` what has changed since `revision`.
void load_key_changes(Database& database, std::int64_t revision, ManagedKeys& keys);
void load_all_keys(Database& database, ManagedKeys& keys);

}  // namespace headgate
