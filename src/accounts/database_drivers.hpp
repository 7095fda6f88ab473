#pragma once

#include <memory>
#include <string>

#include "accounts/database.hpp"

namespace headgate {

[[nodiscard]] std::unique_ptr<Database> open_sqlite(const std::string& path, const DatabaseOptions& options);
[[nodiscard]] std::unique_ptr<Database> open_postgres(const std::string& url, const DatabaseOptions& options);

}  // namespace headgate
