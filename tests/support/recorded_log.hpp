#pragma once

#include <mutex>
#include <string>

#include "base/log.hpp"

namespace headgate::test {

class RecordedLog final : public Log {
public:
    void write(LogLevel /*level*/, std::string_view message) override {
        const std::lock_guard lock{mutex_};
        text_.append(message).push_back('\n');
    }
    [[nodiscard]] std::string text() const {
        const std::lock_guard lock{mutex_};
        return text_;
    }

private:
    mutable std::mutex mutex_;
    std::string text_;
};

}  // namespace headgate::test
