#include "identity/url_text.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace headgate {

void append_decoded(std::string& out, std::string_view text, Plus plus) {
    std::size_t copied = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '+' && plus == Plus::space) {
            out.append(text, copied, i - copied).push_back(' ');
            copied = i + 1;
        } else if (text[i] == '%' && i + 2 < text.size() && hex_value(text[i + 1]) >= 0 &&
                   hex_value(text[i + 2]) >= 0) {
            out.append(text, copied, i - copied);
            out += static_cast<char>(hex_value(text[i + 1]) * 16 + hex_value(text[i + 2]));
            i += 2;
            copied = i + 1;
        }
    }
    out.append(text, copied);
}

void append_percent_escape(std::string& out, char byte) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    const auto value = static_cast<unsigned char>(byte);
    out += {'%', digits[value >> 4], digits[value & 15]};
}

void normalise_path(std::string& out, std::string_view path) {
    out.clear();
    if (!path.starts_with('/')) out += '/';
    append_decoded(out, path.substr(0, path.find('#')), Plus::literal);
    // Each segment is rewritten in place: what is kept never overtakes what is still to be read.
    char* const text = out.data();
    const std::size_t size = out.size();
    std::size_t kept = 0;
    for (std::size_t read = 0; read < size;) {
        const std::size_t start = kept;
        text[kept++] = text[read++];
        while (read < size && text[read] != '/' && text[read] != ';') text[kept++] = to_lower(text[read++]);
        while (read < size && text[read] != '/') ++read;
        const std::string_view segment{text + start, kept - start};
        if (segment == "/" || segment == "/.") {
            kept = start;
        } else if (segment == "/..") {
            kept = start == 0 ? 0 : std::string_view{text, start}.rfind('/');
        }
    }
    out.resize(std::max<std::size_t>(kept, 1));
}

std::string_view bare_host(std::string_view host) {
    if (host.starts_with('[')) return host.substr(0, host.find(']') + 1);
    host = host.substr(0, host.find(':'));
    if (host.ends_with('.')) host.remove_suffix(1);
    return host;
}

}  // namespace headgate
