#pragma once

#include <memory>

#include "support/connection.hpp"
#include "support/process.hpp"

namespace headgate::test {

[[nodiscard]] std::string headgate_binary();
// Runs the real binary to its end.
[[nodiscard]] Finished run_headgate(std::vector<std::string> arguments,
                                    const std::vector<std::string>& environment = {});

// `headgate run`, listening by the time the constructor returns. If it is still running when this is destroyed,
// it is stopped, and the test fails unless it exits cleanly.
class GatewayProcess {
public:
    // Rules without `listen` get a port that the system picks; for the admin, write `admin: 127.0.0.1:0`.
    // The file is headgate.yaml in `folder`, if given, beside whatever else the rules name.
    explicit GatewayProcess(const std::string& rules, const TempFolder* folder = nullptr,
                            const std::vector<std::string>& environment = {});
    ~GatewayProcess();

    [[nodiscard]] std::uint16_t port(std::size_t listener = 0) const;
    [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(port()); }
    [[nodiscard]] std::uint16_t admin_port() const;
    [[nodiscard]] Connection connect(const std::string& from = "") const {
        return Connection{port(), "127.0.0.1", from};
    }

    // Each on a connection of its own.
    Message get(const std::string& target, const std::vector<std::string>& fields = {}) const;
    Message request(const std::string& method, const std::string& target, const std::vector<std::string>& fields = {},
                    const std::string& body = "") const;
    Message admin(const std::string& method, const std::string& target,
                  const std::vector<std::string>& fields = {}) const;

    // Saves new rules over the old, and leaves the rest to the gateway.
    void save_rules(const std::string& rules) const;
    // Saves them, sends SIGHUP and waits. Returns whether they were taken.
    bool reload(const std::string& rules);

    // Its standard error.
    [[nodiscard]] std::string log() const { return process_->errors(); }
    // Waits until the log holds `text` that many times.
    [[nodiscard]] bool logs(const std::string& text, std::size_t times = 1) const;
    [[nodiscard]] Process& process() { return *process_; }
    [[nodiscard]] const TempFolder& folder() const { return *folder_; }
    // SIGTERM; returns the exit status.
    int stop();

private:
    TempFolder own_folder_;
    const TempFolder* folder_;
    std::unique_ptr<Process> process_;
};

[[nodiscard]] std::size_t occurrences(const std::string& text, const std::string& part);

}  // namespace headgate::test
