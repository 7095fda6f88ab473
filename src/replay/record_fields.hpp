#pragma once

#include <string_view>

#include "replay/log_record.hpp"

// Fills a record from the values that every format of log has.
namespace headgate {

// Logs write a dash for what is absent.
[[nodiscard]] constexpr std::string_view unless_dash(std::string_view text) {
    return text == "-" ? std::string_view{} : text;
}

// One address, or a list as in X-Forwarded-For. The last is the peer, which forwarded for the others, so that the
// rules' `trusted_proxies` choose the client as they would live. False if the last is no address.
bool set_addresses(LogRecord& record, std::string_view list);
// A path, or a whole URL.
void set_target(LogRecord& record, std::string_view target);
// `GET /a HTTP/1.1`. A line with no target sets nothing.
void set_request_line(LogRecord& record, std::string_view line);
// One that no request can have sets nothing.
void set_duration(LogRecord& record, double nanoseconds);
// A value that is empty, or that the server has blanked out, adds nothing.
void add_logged_header(LogRecord& record, std::string_view name, std::string_view value);

}  // namespace headgate
