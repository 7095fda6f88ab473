#pragma once

#include <gtest/gtest.h>

#include <memory>

#include "accounts/database_drivers.hpp"
#include "support/manual_executor.hpp"
#include "support/postgres_process.hpp"
#include "support/recorded_log.hpp"

namespace headgate::test {

// An empty database of either kind. PostgreSQL is the real server.
class EitherDatabase : public testing::TestWithParam<DatabaseSettings::Kind> {
protected:
    void SetUp() override {
        settings = {GetParam(), folder_.path() / "accounts.db", "the test's"};
        if (!is_sqlite()) settings.location = server_.emplace().url();
    }

    [[nodiscard]] bool is_sqlite() const { return GetParam() == DatabaseSettings::Kind::sqlite; }
    [[nodiscard]] std::unique_ptr<Database> open() const {
        return open_database(settings, {std::chrono::seconds{30}, true, true});
    }
    [[nodiscard]] std::unique_ptr<Database> open_without_tables() const {
        return (is_sqlite() ? open_sqlite : open_postgres)(settings.location, {std::chrono::seconds{30}, false, true});
    }

    DatabaseSettings settings;
    ManualExecutor clock;
    RecordedLog log;

private:
    TempFolder folder_;
    std::optional<PostgresProcess> server_;
};

INSTANTIATE_TEST_SUITE_P(Both, EitherDatabase,
                         testing::Values(DatabaseSettings::Kind::sqlite, DatabaseSettings::Kind::postgres),
                         [](const auto& kind) { return kind.index == 0 ? "SQLite" : "PostgreSQL"; });

}  // namespace headgate::test
