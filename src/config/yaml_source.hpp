#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "config/yaml_tree.hpp"

namespace headgate {

// Finds the places where yaml-cpp would pass over a part of the text without a word.
class YamlSource {
public:
    // `text` outlives it.
    explicit YamlSource(std::string_view text);

    // For each quoted scalar, in order. `indent` is the column of the collection that holds it. Returns a mistake if
    // its quote is never closed, or only after settings that it has swallowed.
    [[nodiscard]] std::optional<Remark> check_scalar(TextPosition start, int indent);
    // After the scalars: a line that is taken for a directive, or hidden in a comment.
    [[nodiscard]] std::optional<Remark> check_lines() const;

    [[nodiscard]] std::string_view line(int number) const;

private:
    std::string_view text_;
    std::vector<std::string_view> lines_;
    // By line: it continues a quoted scalar.
    std::vector<bool> is_quoted_;
};

}  // namespace headgate
