#include "config/yaml_source.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace headgate {
namespace {

// The position of the quote that closes the one at the start of `text`, or npos.
std::size_t closing_quote(std::string_view text) {
    const char quote = text.front();
    for (std::size_t at = 1; at < text.size(); ++at) {
        const bool escapes_next = quote == '"' ? text[at] == '\\' : text.substr(at).starts_with("''");
        if (escapes_next) {
            ++at;
        } else if (text[at] == quote) {
            return at;
        }
    }
    return std::string_view::npos;
}

// `key: ...` or `- ...`, no deeper than `indent`.
bool looks_like_setting(std::string_view line, int indent) {
    const std::size_t start = line.find_first_not_of(' ');
    if (start >= static_cast<std::size_t>(indent)) return false;
    line.remove_prefix(start);
    const std::string_view word = line.substr(0, line.find(' '));
    return word == "-" || (word.ends_with(':') && is_token(word.substr(0, word.find(':'))));
}

}  // namespace

YamlSource::YamlSource(std::string_view text) : text_{text} {
    while (!text.empty()) lines_.push_back(take_until(text, '\n'));
    is_quoted_.resize(lines_.size());
}

std::string_view YamlSource::line(int number) const {
    return number >= 1 && static_cast<std::size_t>(number) <= lines_.size() ? lines_[number - 1] : std::string_view{};
}

std::optional<Remark> YamlSource::check_scalar(TextPosition start, int indent) {
    const std::string_view first_line = line(start.line);
    if (static_cast<std::size_t>(start.column) > first_line.size()) return std::nullopt;
    std::string_view rest = text_.substr(static_cast<std::size_t>(first_line.data() - text_.data()) + start.column - 1);
    // An anchor or a tag stands before it.
    while (rest.starts_with('&') || rest.starts_with('!')) {
        rest.remove_prefix(std::min(rest.find_first_not_of(" \n", rest.find_first_of(" \n")), rest.size()));
    }
    if (!rest.starts_with('"') && !rest.starts_with('\'')) return std::nullopt;
    const std::size_t end = closing_quote(rest);
    bool is_unclosed = end == std::string_view::npos;
    for (auto next = static_cast<std::size_t>(start.line);
         !is_unclosed && next < lines_.size() && lines_[next].data() <= rest.data() + end; ++next) {
        is_quoted_[next] = true;
        is_unclosed = looks_like_setting(lines_[next], indent);
    }
    if (!is_unclosed) return std::nullopt;
    return Remark{
        start, std::string{"this quote is not closed, so the lines below would be taken as its text; add the second "} +
                   rest.front()};
}

std::optional<Remark> YamlSource::check_lines() const {
    for (std::size_t i = 0; i < lines_.size(); ++i) {
        const std::string_view text = lines_[i];
        const TextPosition where{static_cast<int>(i + 1), 1};
        if (text.find_first_of(std::string_view{"\0\x04", 2}) != std::string_view::npos) {
            return Remark{where, "this line holds a control character that ends the text; type it again"};
        }
        if (is_quoted_[i]) continue;
        if (text.starts_with('%') && !text.starts_with("%YAML ") && !text.starts_with("%TAG ")) {
            return Remark{where, "a line that begins with `%` is not read; remove the `%`, or write `#` for a comment"};
        }
        for (const std::string_view separator : {"\u2028", "\u2029", "\xC2\x85"}) {
            const std::size_t at = text.find(separator, text.find('#'));
            if (at == std::string_view::npos || trim(text.substr(at + separator.size())).empty()) continue;
            return Remark{
                where, "a Unicode line separator leaves what follows it inside this comment; use a plain line break"};
        }
    }
    return std::nullopt;
}

}  // namespace headgate
