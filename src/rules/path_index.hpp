#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>
#include <vector>

#include "rules/limit_rule.hpp"

namespace headgate {

// Narrows the limits to those whose `match` could hold for a path, at a cost that follows the path's depth and not the
// number of limits.
class PathIndex {
public:
    PathIndex() = default;
    explicit PathIndex(std::span<const LimitRule> limits);

    // False when no limit is tied to a path, so that there is nothing to look up.
    [[nodiscard]] bool narrows() const { return nodes_.size() > 1; }
    // The limits that any path may match.
    [[nodiscard]] const std::vector<LimitIndex>& everywhere() const { return nodes_.front().subtree; }
    // Sets `found`, in the order of the file. Both spellings of the path are in lower case.
    void find(std::string_view as_sent, std::string_view normalised, std::vector<LimitIndex>& found) const;

private:
    struct Node {
        // Positions in `nodes_`; the root's 0 stands for none.
        absl::flat_hash_map<std::string, std::size_t> literal;
        std::size_t wildcard = 0;
        std::vector<LimitIndex> here;
        std::vector<LimitIndex> subtree;
    };

    void add(const PathShape& shape, LimitIndex limit);
    void collect(const Node& node, std::string_view path, std::vector<LimitIndex>& found) const;

    std::vector<Node> nodes_{1};
};

}  // namespace headgate
