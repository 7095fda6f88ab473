#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/setting.hpp"
#include "identity/clients.hpp"

namespace headgate {

// A server is chosen from the request's head alone, before any limit.
enum class Stage { routing, limiting };

// What servers and limits may speak of, given the rest of the file.
struct Vocabulary {
    Clients& clients;
    // Whether these keys of `clients` were written, rightly or not: one mistake should give one error.
    bool has_user = false;
    bool has_jwt = false;
    std::vector<std::string> servers;

    // Reads `text`, which stands in `where`, and enters it in the table of attributes. Throws BadInput.
    Attribute attribute(const Setting& where, std::string_view text, Stage stage = Stage::limiting);
    Attribute attribute(const Setting& value) { return attribute(value, attribute_text(value)); }
    void warn_if_no_plans(const Setting& where) const;

    // As Setting::text, with advice for `header: NAME`, which YAML reads as a map.
    [[nodiscard]] static std::string attribute_text(const Setting& value);
};

// `kind` or `kind:name`, where `kinds` lists those that may stand here. Throws BadInput.
[[nodiscard]] Attribute parse_attribute(std::string_view text, std::span<const std::string_view> kinds);

// The name of a limit or a server, which must be fit for a header, a URL and a label.
[[nodiscard]] std::string read_name(const Setting& value);

}  // namespace headgate
