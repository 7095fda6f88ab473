#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "replay/log_record.hpp"

namespace headgate {

// Reads lines of JSON, and of the common and combined formats, in any mix.
class LogParser {
public:
    // The referrer and the user agent take most of a record's room, so they are kept only on request.
    explicit LogParser(bool keeps_combined_fields);
    ~LogParser();

    // Fills `record` but for its place. Returns why the line cannot be read, in words that repeat none of it; or
    // nothing.
    [[nodiscard]] std::string_view parse(std::string_view line, LogRecord& record);

private:
    std::string_view parse_json(std::string_view line, LogRecord& record);
    std::string_view parse_common(std::string_view line, LogRecord& record);
    void read_quoted_headers(std::string_view rest, LogRecord& record);
    std::string_view unescaped(std::string_view text);

    struct Json;
    std::unique_ptr<Json> json_;
    bool keeps_combined_fields_;
    std::string scratch_;
};

}  // namespace headgate
