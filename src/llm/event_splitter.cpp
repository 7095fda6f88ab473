#include "llm/event_splitter.hpp"

#include <algorithm>
#include <utility>

namespace headgate::llm {
namespace {

constexpr std::string_view data_field = "data:";

// In windows, so that a stream whose lines end in a lone CR is not searched to its end for each line.
std::size_t line_length(std::string_view bytes) {
    constexpr std::size_t window_size = 512;
    for (std::size_t start = 0; start < bytes.size(); start += window_size) {
        const std::string_view window = bytes.substr(start, window_size);
        const std::size_t newline = window.find('\n');
        const std::size_t end = std::min(newline, window.substr(0, newline).find('\r'));
        if (end != std::string_view::npos) return start + end;
    }
    return bytes.size();
}

}  // namespace

EventSplitter::Step EventSplitter::next(std::string_view& bytes) {
    const char first = bytes.front();
    const bool ends_pair = std::exchange(after_carriage_return_, first == '\r') && first == '\n';
    if (first == '\n' || first == '\r') {
        bytes.remove_prefix(1);
        if (after_carriage_return_ && bytes.starts_with('\n')) {
            bytes.remove_prefix(1);
            after_carriage_return_ = false;
        }
        if (!ends_pair) after_event_ = column_ == 0;
        column_ = 0;
        is_data_ = true;
        return {.ends_event = after_event_, .repeats_end = ends_pair};
    }
    const std::string_view line = bytes.substr(0, line_length(bytes));
    bytes.remove_prefix(line.size());
    const std::string_view start = line.substr(0, data_field.size() - column_);
    is_data_ = is_data_ && data_field.substr(column_).starts_with(start);
    column_ += start.size();
    return {.data = is_data_ ? line.substr(start.size()) : std::string_view{}};
}

}  // namespace headgate::llm
