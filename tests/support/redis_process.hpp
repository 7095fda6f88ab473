#pragma once

#include <memory>

#include "support/process.hpp"

namespace headgate::test {

// A real redis-server on a free loopback port, answering by the time the constructor returns. It saves nothing.
class RedisProcess {
public:
    // `config` is lines of redis.conf. With `sentinel monitor` among them it is a sentinel.
    explicit RedisProcess(std::string config = "");

    [[nodiscard]] std::uint16_t port() const { return port_; }
    [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
    [[nodiscard]] std::string url() const { return "redis://" + address(); }

    // What redis-cli prints for these arguments, without the last line's end.
    std::string cli(std::vector<std::string> arguments) const;
    [[nodiscard]] bool says(std::vector<std::string> arguments, const std::string& part) const;

    // It goes on accepting connections, and answers nothing.
    void freeze() const;
    void thaw() const;
    void kill() { process_.reset(); }
    // Again, empty and on the same port.
    void start();

private:
    TempFolder folder_;
    std::string config_;
    std::uint16_t port_;
    std::unique_ptr<Process> process_;
};

}  // namespace headgate::test
