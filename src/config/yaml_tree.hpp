#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace headgate {

// Counted from 1.
struct TextPosition {
    int line = 1;
    int column = 1;

    friend bool operator<(TextPosition a, TextPosition b) {
        return a.line != b.line ? a.line < b.line : a.column < b.column;
    }
};

struct Remark {
    TextPosition position;
    std::string text;
};

// Each as `FILE:LINE:COLUMN: text`, in the order of the file, and on one line whatever the user wrote.
[[nodiscard]] std::vector<std::string> remarks_as_lines(std::vector<Remark> remarks, const std::filesystem::path& file);

// YAML as plain text in lists and maps: no scalar is given a type, aliases are shared, and `<<` is merged.
struct YamlNode {
    enum class Kind { empty, scalar, list, map };
    using Pointer = std::shared_ptr<const YamlNode>;
    struct Member {
        Pointer key;
        Pointer value;
    };

    Kind kind = Kind::empty;
    TextPosition position;
    std::string text;
    std::vector<Pointer> items;
    std::vector<Member> members;
    // Its size in bytes were its aliases written out, roughly.
    std::size_t expanded_size = 1;
};

struct YamlDocument {
    // Null if the text could not be parsed.
    YamlNode::Pointer root;
    std::vector<Remark> errors;
};

[[nodiscard]] YamlDocument parse_yaml(const std::string& text);

}  // namespace headgate
