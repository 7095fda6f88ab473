#include "rules/json_tally.hpp"

#include <algorithm>

#include "rules/limit_matcher.hpp"

namespace headgate {
namespace {

constexpr std::string_view event_data_field = "data:";

}  // namespace

JsonTally::JsonTally(std::span<const std::string> pointer, bool is_event_stream)
    : pointer_{pointer}, is_event_stream_{is_event_stream} {
    scanner_.restart(pointer_);
}

void JsonTally::feed(std::string_view bytes) {
    if (!is_event_stream_) {
        scan(bytes);
        return;
    }
    while (!bytes.empty()) {
        if (std::exchange(after_carriage_return_, false) && bytes.front() == '\n') bytes.remove_prefix(1);
        const auto end = std::find_if(bytes.begin(), bytes.end(), [](char c) { return c == '\n' || c == '\r'; });
        const auto length = static_cast<std::size_t>(end - bytes.begin());
        feed_line(bytes.substr(0, length));
        if (end == bytes.end()) return;
        after_carriage_return_ = *end == '\r';
        end_line();
        bytes.remove_prefix(length + 1);
    }
}

void JsonTally::feed_line(std::string_view piece) {
    const std::string_view start = piece.substr(0, event_data_field.size() - line_start_.size());
    line_start_ += start;
    if (line_start_ == event_data_field) scan(piece.substr(start.size()));
}

void JsonTally::end_line() {
    if (line_start_ == event_data_field) scan("\n");
    // A blank line ends the event, and whatever its data left open.
    if (line_start_.empty()) scanner_.restart(pointer_);
    line_start_.clear();
}

void JsonTally::scan(std::string_view json) {
    while (const auto value = scanner_.next(json)) {
        if (const auto count = parse_units(*value)) last_ = count;
    }
}

}  // namespace headgate
