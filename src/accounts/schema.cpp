#include "accounts/schema.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <iterator>
#include <utility>

#include "accounts/random_text.hpp"
#include "base/text.hpp"

namespace headgate {
namespace {

// The one at position N takes version N to N + 1. A released one never changes.
constexpr std::string_view schema_migrations[] = {
#include "schema_1.sql.inc"
};
constexpr std::int64_t schema_version = std::size(schema_migrations);

// 0 where there are no tables.
std::int64_t stored_schema_version(Database& database) {
    const bool has_tables = database.integer(database.kind() == DatabaseSettings::Kind::sqlite
                                                 ? "SELECT count(*) FROM sqlite_master WHERE name = 'headgate_meta'"
                                                 : "SELECT count(*) FROM pg_tables WHERE tablename = 'headgate_meta' "
                                                   "AND schemaname = ANY(current_schemas(false))") != 0;
    const std::int64_t version = has_tables ? database.integer("SELECT version FROM headgate_meta") : 0;
    if (version <= schema_version) return version;
    throw DatabaseError{fmt::format("its tables are of version {}, and this headgate knows up to {}; upgrade headgate",
                                    version, schema_version)};
}

void run_migration(Database& database, std::string_view script) {
    const bool is_sqlite = database.kind() == DatabaseSettings::Kind::sqlite;
    std::string statement;
    while (!script.empty()) {
        const std::string_view line = take_until(script, '\n');
        if (line.starts_with("--")) continue;
        statement.append(line).push_back('\n');
        if (!line.ends_with(';')) continue;
        database.execute(absl::StrReplaceAll(std::exchange(statement, {}),
                                             {{"{text}", is_sqlite ? "TEXT NOT NULL" : "TEXT COLLATE \"C\" NOT NULL"},
                                              {"{clustered}", is_sqlite ? "WITHOUT ROWID" : ""}}));
    }
}

}  // namespace

void migrate_schema(Database& database) {
    if (stored_schema_version(database) == schema_version) return;
    database.transact(Database::Transaction::schema, [&database] {
        // Another node may have been first.
        const std::int64_t found = stored_schema_version(database);
        for (std::int64_t version = found; version < schema_version; ++version) {
            run_migration(database, schema_migrations[version]);
        }
        if (found == 0) database.execute("INSERT INTO headgate_meta VALUES (0, $1, 0)", {random_text()});
        database.execute("UPDATE headgate_meta SET version = $1", {schema_version});
    });
}

void check_schema(Database& database) {
    if (stored_schema_version(database) != schema_version) throw DatabaseError{"its tables are not yet set up"};
}

}  // namespace headgate
