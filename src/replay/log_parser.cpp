#include "replay/log_parser.hpp"

#include "base/text.hpp"
#include "replay/log_prefix.hpp"

namespace headgate {

ParsedLine LogParser::parse(std::string_view line, LogRecord& record) {
    constexpr std::string_view not_json = "it is not valid JSON, or is cut short";
    record.clear();
    line = trim(line);
    if (line == "[" || line.starts_with("[{")) return {"it begins a JSON array; make lines of that with `jq -c '.[]'`"};
    std::string_view own = without_log_prefix(line);
    bool is_wrapped = own.size() < line.size();
    if (own.starts_with('{')) {
        if (!json_.load(own)) return {not_json};
        if (const auto inner = json_.inner_line()) {
            is_wrapped = true;
            own = inner_line_.assign(*inner);
            if (own.starts_with('{') && !json_.load(own)) return {not_json};
        }
    }
    ParsedLine parsed = own.starts_with('{') ? json_.read(record) : text_.read(own, record);
    parsed.is_wrapped = is_wrapped;
    return parsed;
}

}  // namespace headgate
