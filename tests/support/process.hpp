#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace headgate::test {

// Asks again and again until `condition` holds. False if it has not within `patience`.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::seconds patience = std::chrono::seconds{20});

// A program that runs until this is destroyed, when it and its children are killed.
class Process {
public:
    // The program is looked for on PATH and in /usr/sbin. `environment` is added to ours, each as NAME=VALUE.
    explicit Process(const std::vector<std::string>& command, const std::vector<std::string>& environment = {});
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    [[nodiscard]] pid_t pid() const { return pid_; }
    void signal(int number) const;
    [[nodiscard]] bool has_exited();
    // Its exit status, or 128 plus the signal that ended it. Throws if it does not end.
    int wait(std::chrono::seconds patience = std::chrono::seconds{60});
    [[nodiscard]] bool was_waited_for() const { return status_.has_value(); }

    // So far.
    [[nodiscard]] std::string output() const { return read_file(folder_.path() / "output"); }
    [[nodiscard]] std::string errors() const { return read_file(folder_.path() / "errors"); }

private:
    TempFolder folder_;
    pid_t pid_ = -1;
    std::optional<int> status_;
};

struct Finished {
    int status = 0;
    std::string output;
    std::string errors;
};

Finished run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment = {});

}  // namespace headgate::test
