#include "replay/log_parser.hpp"

#include <absl/strings/numbers.h>
#include <simdjson.h>

#include <cmath>

#include "base/text.hpp"
#include "identity/url_text.hpp"
#include "replay/log_time.hpp"

namespace headgate {
namespace {

using Part = LogRecord::Part;
using JsonValue = simdjson::dom::element;

constexpr double longest_duration_ms = 366.0 * 86'400'000;

// Logs write a dash for what is absent.
std::string_view unless_dash(std::string_view text) {
    return text == "-" ? std::string_view{} : text;
}

void set_client(LogRecord& record, std::string_view client) {
    record.address = parse_forwarded_address(client);
    if (!record.address) record.set(Part::client, unless_dash(client));
}

void set_target(LogRecord& record, std::string_view target) {
    const std::size_t scheme_end = target.starts_with('/') ? std::string_view::npos : target.find("://");
    if (scheme_end != std::string_view::npos) {
        target.remove_prefix(scheme_end + 3);
        const std::string_view host = target.substr(0, target.find_first_of("/?"));
        record.set(Part::host, host);
        target = target.size() == host.size() ? "/" : target.substr(host.size());
    }
    record.set(Part::target, target);
}

std::string_view json_text(JsonValue value) {
    std::string_view text;
    return value.get(text) == simdjson::SUCCESS ? unless_dash(trim(text)) : std::string_view{};
}

// nginx's JSON logs put numbers in quotes.
std::optional<double> json_number(JsonValue value, double most) {
    double number = 0;
    const std::string_view text = json_text(value);
    const bool is_number =
        text.empty() ? value.get(number) == simdjson::SUCCESS : absl::SimpleAtod({text.data(), text.size()}, &number);
    return is_number && number >= 0 && number <= most ? std::optional{number} : std::nullopt;
}

std::optional<WallTime> json_time(JsonValue value) {
    if (const auto time = parse_rfc3339_time(json_text(value))) return time;
    if (const auto time = parse_common_log_time(json_text(value))) return time;
    return from_unix_seconds(json_number(value, HUGE_VAL).value_or(-1));
}

void read_json_user(JsonValue value, LogRecord& record) {
    std::int64_t number = 0;
    record.set(Part::user, value.get(number) == simdjson::SUCCESS ? std::to_string(number) : json_text(value));
}

void read_json_headers(simdjson::dom::object headers, LogRecord& record) {
    for (const simdjson::dom::key_value_pair header : headers) {
        if (simdjson::dom::array values; header.value.get(values) == simdjson::SUCCESS) {
            for (const JsonValue value : values) record.add_header(header.key, json_text(value));
        } else {
            record.add_header(header.key, json_text(header.value));
        }
    }
}

void read_json_member(std::string_view name, JsonValue value, LogRecord& record) {
    if (name == "ip") {
        set_client(record, json_text(value));
    } else if (name == "method") {
        record.set(Part::method, json_text(value));
    } else if (name == "host") {
        record.set(Part::host, json_text(value));
    } else if (name == "path") {
        set_target(record, json_text(value));
    } else if (name == "status") {
        record.status = static_cast<std::uint16_t>(json_number(value, 999).value_or(0));
    } else if (name == "bytes") {
        if (const auto bytes = json_number(value, 1e18)) record.bytes = static_cast<std::uint64_t>(*bytes);
    } else if (name == "duration_ms") {
        if (const auto ms = json_number(value, longest_duration_ms))
            record.duration = Duration{std::llround(*ms * 1e6)};
    } else if (name == "user") {
        read_json_user(value, record);
    } else if (name == "location") {
        record.set(Part::location, json_text(value));
    } else if (name == "plan") {
        record.set(Part::plan, json_text(value));
    } else if (name == "decision") {
        record.was_refused = json_text(value) == "limited";
    }
}

// Takes `"text"` off the front, and returns the text with its escapes. Nothing if it does not begin or end.
std::optional<std::string_view> take_quoted(std::string_view& line) {
    line = trim(line);
    if (!line.starts_with('"')) return std::nullopt;
    for (std::size_t end = 0; (end = line.find('"', end + 1)) != std::string_view::npos;) {
        const std::size_t backslashes = end - 1 - line.find_last_not_of('\\', end - 1);
        if (backslashes % 2 == 1) continue;
        const std::string_view text = line.substr(1, end - 1);
        line.remove_prefix(end + 1);
        return text;
    }
    return std::nullopt;
}

std::string_view take_word(std::string_view& line) {
    line = trim(line);
    return take_until(line, ' ');
}

}  // namespace

struct LogParser::Json {
    simdjson::dom::parser parser;
};

LogParser::LogParser(bool keeps_combined_fields)
    : json_{std::make_unique<Json>()}, keeps_combined_fields_{keeps_combined_fields} {}

LogParser::~LogParser() = default;

std::string_view LogParser::parse(std::string_view line, LogRecord& record) {
    record.clear();
    line = trim(line);
    if (line == "[" || line.starts_with("[{")) return "it begins a JSON array; make lines of that with `jq -c '.[]'`";
    return line.starts_with('{') ? parse_json(line, record) : parse_common(line, record);
}

std::string_view LogParser::parse_json(std::string_view line, LogRecord& record) {
    scratch_.assign(line).append(simdjson::SIMDJSON_PADDING, ' ');
    simdjson::dom::object object;
    if (json_->parser.parse(scratch_.data(), line.size(), false).get(object) != simdjson::SUCCESS) {
        return "it is not valid JSON, or is cut short";
    }
    std::optional<JsonValue> time;
    std::optional<simdjson::dom::object> headers;
    for (const simdjson::dom::key_value_pair member : object) {
        if (member.key == "time") {
            time = member.value;
        } else if (member.key == "headers" && member.value.is_object()) {
            headers = member.value.get_object().value_unsafe();
        } else {
            read_json_member(member.key, member.value, record);
        }
    }
    if (!time) return "it has no `time`";
    const auto moment = json_time(*time);
    if (!moment) return "its `time` is not like 2030-01-02T03:04:05Z, with a zone";
    record.time = *moment;
    if (headers) read_json_headers(*headers, record);
    return {};
}

std::string_view LogParser::parse_common(std::string_view line, LogRecord& record) {
    constexpr std::string_view unknown = "it is neither JSON nor in the common or combined format";
    // From the time's closing bracket, since a user's name may hold an opening one.
    const std::size_t close = line.find("] \"");
    const std::size_t open = close == std::string_view::npos ? close : line.rfind('[', close);
    if (open == std::string_view::npos) return unknown;
    const std::string_view stamp = line.substr(open + 1, close - open - 1);
    auto time = parse_common_log_time(stamp);
    if (!time) time = parse_rfc3339_time(stamp);
    if (!time) return "its time is not like [02/Jan/2030:03:04:05 +0000]";
    record.time = *time;

    std::string_view front = line.substr(0, open);
    const std::string_view first = take_word(front);
    const std::string_view second = take_word(front);
    if (second.empty() || first.find('\x1B') != std::string_view::npos) return unknown;
    // Apache's vhost_combined puts the host before the client.
    const bool names_host = second != "-" && parse_forwarded_address(second);
    if (names_host) record.set(Part::host, first);
    if (names_host) take_word(front);
    // As behind a proxy that logs X-Forwarded-For in the client's place: no way to tell which to believe.
    if (first.ends_with(',')) return "it begins with several addresses, not with the client's";
    set_client(record, names_host ? second : first);
    if (trim(front) != "\"\"") record.set(Part::user, unescaped(unless_dash(trim(front))));

    line.remove_prefix(close + 1);
    auto request = take_quoted(line);
    const auto status = parse_integer<std::uint16_t>(take_word(line));
    if (!request || !status || *status > 999) return "it has no status, or is cut short";
    record.status = *status;
    const std::string_view size = take_word(line);
    record.bytes = size == "-" ? 0 : parse_integer<std::uint64_t>(size);
    if (const std::string_view method = take_word(*request); !request->empty()) {
        record.set(Part::method, method);
        set_target(record, unescaped(trim(request->substr(0, request->rfind(" HTTP/")))));
    }
    if (keeps_combined_fields_) read_quoted_headers(line, record);
    return {};
}

void LogParser::read_quoted_headers(std::string_view rest, LogRecord& record) {
    // The third is where nginx's stock `main` format has it; anything else there is no address and is passed over.
    for (const std::string_view name : {"Referer", "User-Agent", "X-Forwarded-For"}) {
        const auto value = take_quoted(rest);
        if (!value) return;
        if (*value != "-") record.add_header(name, unescaped(*value));
    }
}

// nginx writes \x22, and Apache \" as well.
std::string_view LogParser::unescaped(std::string_view text) {
    if (text.find('\\') == std::string_view::npos) return text;
    scratch_.clear();
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text[i] != '\\' || i + 1 == text.size()) {
            scratch_ += text[i];
        } else if (text[++i] == 'x' && i + 2 < text.size() && hex_value(text[i + 1]) >= 0 &&
                   hex_value(text[i + 2]) >= 0) {
            scratch_ += static_cast<char>(hex_value(text[i + 1]) * 16 + hex_value(text[i + 2]));
            i += 2;
        } else {
            scratch_ += text[i];
        }
    }
    return scratch_;
}

}  // namespace headgate
