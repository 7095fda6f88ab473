#include "rules/path_index.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace headgate {

PathIndex::PathIndex(std::span<const LimitRule> limits) {
    const PathShape any_path{.subtree = true};
    for (LimitIndex limit = 0; limit < limits.size(); ++limit) {
        if (limits[limit].match.empty()) add(any_path, limit);
        for (const Clause& clause : limits[limit].match) {
            const auto on_path = std::find_if(clause.begin(), clause.end(),
                                              [](const Condition& condition) { return !condition.paths.empty(); });
            if (on_path == clause.end()) {
                add(any_path, limit);
                continue;
            }
            for (const PathPattern& pattern : on_path->paths) {
                add(pattern.as_sent, limit);
                add(pattern.normalised, limit);
            }
        }
    }
}

void PathIndex::add(const PathShape& shape, LimitIndex limit) {
    std::size_t at = 0;
    for (const PathShape::Segment& segment : shape.segments) {
        std::size_t& child = segment.literal ? nodes_[at].literal[lowercase(segment.glob)] : nodes_[at].wildcard;
        if (child == 0) child = nodes_.size();
        at = child;
        if (at == nodes_.size()) nodes_.emplace_back();
    }
    std::vector<LimitIndex>& limits = shape.subtree || shape.whole ? nodes_[at].subtree : nodes_[at].here;
    if (limits.empty() || limits.back() != limit) limits.push_back(limit);
}

void PathIndex::find(std::string_view as_sent, std::string_view normalised, std::vector<LimitIndex>& found) const {
    found.clear();
    collect(nodes_.front(), normalised, found);
    if (as_sent != normalised) collect(nodes_.front(), as_sent, found);
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
}

void PathIndex::collect(const Node& node, std::string_view path, std::vector<LimitIndex>& found) const {
    for (const LimitIndex limit : node.subtree) found.push_back(limit);
    if (path.empty()) {
        for (const LimitIndex limit : node.here) found.push_back(limit);
        return;
    }
    const std::size_t end = std::min(path.find('/', 1), path.size());
    if (!node.literal.empty()) {
        const auto child = node.literal.find(absl::string_view{path.data() + 1, end - 1});
        if (child != node.literal.end()) collect(nodes_[child->second], path.substr(end), found);
    }
    if (node.wildcard != 0) collect(nodes_[node.wildcard], path.substr(end), found);
}

}  // namespace headgate
