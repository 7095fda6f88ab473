#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "identity/clients.hpp"
#include "rules/limit_rule.hpp"
#include "rules/path_index.hpp"

namespace headgate {

// Which requests a server takes.
struct Route {
    std::string server;
    // Empty: every request.
    Selector match;
    std::optional<Attribute> sticky;
};

// A path pattern, one of whose parameters is a credential.
struct SecretPath {
    PathPattern pattern;
    std::string parameter;
};

class Rules {
public:
    // `routes` follow Settings::servers, and `limits` follow `specs`.
    Rules(Clients compiled_clients, std::vector<Route> server_routes, std::vector<LimitRule> limit_rules,
          std::shared_ptr<const LimitSpecs> limit_specs);

    const Clients clients;
    const std::vector<Route> routes;
    const std::vector<LimitRule> limits;
    const std::shared_ptr<const LimitSpecs> specs;
    const PathIndex index;

    // Appends `target` with the credentials in its path and query replaced by their fingerprints.
    void append_safe_target(std::string& out, std::string_view target) const;

private:
    void append_safe_path(std::string& out, std::string_view path) const;
    [[nodiscard]] bool is_secret_query(std::string_view name) const;

    std::vector<std::string> secret_queries_;
    std::vector<SecretPath> secret_paths_;
};

}  // namespace headgate
