#pragma once

#include <string_view>

namespace headgate {

enum class LogLevel { debug, info, warning, error };

// Messages for the operator. Any thread may write, and writing does not wait for the output.
class Log {
public:
    virtual ~Log() = default;
    virtual void write(LogLevel level, std::string_view message) = 0;

    void debug(std::string_view message) { write(LogLevel::debug, message); }
    void info(std::string_view message) { write(LogLevel::info, message); }
    void warn(std::string_view message) { write(LogLevel::warning, message); }
    void error(std::string_view message) { write(LogLevel::error, message); }
};

}  // namespace headgate
