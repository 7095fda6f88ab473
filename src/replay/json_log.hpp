#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "replay/json_layout.hpp"
#include "replay/log_record.hpp"

namespace headgate {

// Reads lines of JSON in any of `json_layouts`.
class JsonLogReader {
public:
    // `mapped` goes before every layout.
    explicit JsonLogReader(std::vector<FieldSource> mapped);
    ~JsonLogReader();

    // False unless it is one JSON object. The next two then tell about it.
    [[nodiscard]] bool load(std::string_view line);
    // The line that Docker's json-file or journald has stored in it, if it is theirs. Valid until the next `load`.
    [[nodiscard]] std::optional<std::string_view> inner_line() const;
    [[nodiscard]] ParsedLine read(LogRecord& record);

    // The pointers of `mapped` at which no line has had a value.
    [[nodiscard]] std::vector<std::string> unfound_pointers() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace headgate
