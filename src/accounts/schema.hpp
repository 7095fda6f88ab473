#pragma once

#include "accounts/database.hpp"

namespace headgate {

// Creates the tables, or brings older ones up to date. Throws DatabaseError for tables of a later release.
void migrate_schema(Database& database);
// Throws DatabaseError unless the tables are of this release's version.
void check_schema(Database& database);

}  // namespace headgate
