#pragma once

#include <csignal>
#include <stdexcept>

#include "support/connection.hpp"
#include "support/process.hpp"

namespace headgate::test {

// A real, empty PostgreSQL on a free loopback port, answering by the time the constructor returns.
class PostgresProcess {
public:
    PostgresProcess() {
        const auto is_ready = [this] { return server_.errors().find("ready to accept") != std::string::npos; };
        if (!eventually([&] { return server_.has_exited() || is_ready(); }, std::chrono::seconds{60}) || !is_ready()) {
            throw std::runtime_error{"PostgreSQL did not start:\n" + server_.errors()};
        }
    }
    // Killed outright, it would leave its shared memory behind.
    ~PostgresProcess() {
        server_.signal(SIGQUIT);
        static_cast<void>(eventually([this] { return server_.has_exited(); }));
    }

    [[nodiscard]] std::string url() const { return "postgres://headgate@127.0.0.1:" + port_ + "/postgres"; }

private:
    TempFolder folder_;
    std::string port_ = std::to_string(free_port());
    Process server_{{source_path("tests/support/postgres"), folder_.path(), port_}};
};

}  // namespace headgate::test
