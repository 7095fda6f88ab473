#pragma once

#include <absl/container/flat_hash_map.h>

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "limit/spec.hpp"
#include "rules/selector.hpp"

namespace headgate {

enum class Missing { ip, skip, reject };

// A position in LimitSpec::quotas; unset for `unlimited`.
using QuotaChoice = std::optional<std::size_t>;

// Which quota a request gets: an override's, else its plan's, else the standard one.
struct QuotaTable {
    QuotaChoice standard;
    absl::flat_hash_map<std::string, QuotaChoice> by_plan;
    // Overrides go by the first attribute of `per`: by its part of the key, or for `ip` by network.
    absl::flat_hash_map<std::string, QuotaChoice> by_key;
    NetworkMap networks;
    std::vector<QuotaChoice> by_network;
    // How many overrides `by_key` stands for: a user is in it under several forms.
    std::size_t named_overrides = 0;

    // `address` is null where it is not known.
    [[nodiscard]] const QuotaChoice* find_override(std::string_view key, const IpAddress* address) const;
    [[nodiscard]] QuotaChoice for_plan(const std::string& plan) const;
};

struct CostCase {
    Selector match;
    Units cost = 1;
};

// One term of `settle`.
struct ReplyMeasure {
    enum class Kind { header, json, bytes };

    Kind kind = Kind::bytes;
    std::string header;
    std::vector<std::string> pointer;
};

struct Cost {
    std::vector<CostCase> cases;
    // Where no case holds; also a `reserve` that is a number.
    Units otherwise = 1;
    std::optional<Attribute> reserve;
    std::vector<ReplyMeasure> settle;
};

using StatusSet = std::bitset<1000>;

// Whom a limit applies to, and at what price. Its LimitSpec says how it counts.
struct LimitRule {
    // Empty for `global`.
    std::vector<Attribute> per;
    std::optional<Attribute> of;
    Missing missing = Missing::ip;
    // Empty: every request.
    Selector match;
    Selector except;
    // The patterns of `match` and `except` that a `param:` can come from.
    std::vector<PathPattern> parameter_paths;
    bool counts_preflights = true;
    WallTime active_from = WallTime::min();
    WallTime active_until = WallTime::max();

    QuotaTable quotas;
    Cost cost;
    // For `count`: the statuses whose charges stand.
    StatusSet counted;
    std::optional<Attribute> fair;
    absl::flat_hash_map<std::string, unsigned> weights;

    // Every attribute that it may look at, `plan` aside where that only picks a number.
    [[nodiscard]] std::vector<const Attribute*> attributes() const;
};

}  // namespace headgate
