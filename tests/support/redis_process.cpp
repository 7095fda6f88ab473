#include "support/redis_process.hpp"

#include <csignal>
#include <stdexcept>

#include "support/connection.hpp"

namespace headgate::test {

RedisProcess::RedisProcess(std::string config) : config_{std::move(config)}, port_{free_port()} {
    start();
}

void RedisProcess::start() {
    const bool is_sentinel = config_.find("sentinel monitor") != std::string::npos;
    const std::string base =
        "bind 127.0.0.1\nport " + std::to_string(port_) + "\ndir " + folder_.path().string() + "\n";
    const std::string unsaved = is_sentinel ? "" : "save \"\"\nrepl-diskless-sync-delay 0\n";
    const std::string file = folder_.write("redis.conf", base + unsaved + config_ + "\n");
    process_ =
        std::make_unique<Process>(std::vector<std::string>{is_sentinel ? "redis-sentinel" : "redis-server", file});
    if (!eventually([this] { return process_->has_exited() || is_listening(port_); }) || process_->has_exited()) {
        throw std::runtime_error{"Redis did not start: " + process_->output() + process_->errors()};
    }
}

std::string RedisProcess::cli(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"redis-cli", "-h", "127.0.0.1", "-p", std::to_string(port_)});
    std::string output = run_program(arguments).output;
    if (output.ends_with('\n')) output.pop_back();
    return output;
}

bool RedisProcess::says(std::vector<std::string> arguments, const std::string& part) const {
    return cli(std::move(arguments)).find(part) != std::string::npos;
}

void RedisProcess::freeze() const {
    process_->signal(SIGSTOP);
}

void RedisProcess::thaw() const {
    process_->signal(SIGCONT);
}

}  // namespace headgate::test
