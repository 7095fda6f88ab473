#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "identity/json_scanner.hpp"
#include "limit/spec.hpp"

namespace headgate {

// Finds the last count at a pointer in a reply's body: JSON, JSON lines, or an event stream with JSON as its data.
class JsonTally {
public:
    // `pointer` outlives it.
    JsonTally(std::span<const std::string> pointer, bool is_event_stream);

    void feed(std::string_view bytes);
    [[nodiscard]] std::optional<Units> last() const { return last_; }

private:
    void scan(std::string_view json);
    void feed_line(std::string_view piece);
    void end_line();

    std::span<const std::string> pointer_;
    bool is_event_stream_;
    JsonScanner scanner_;
    std::optional<Units> last_;
    // The first bytes of the event stream's current line: enough to tell a `data:` line.
    std::string line_start_;
    bool after_carriage_return_ = false;
};

}  // namespace headgate
