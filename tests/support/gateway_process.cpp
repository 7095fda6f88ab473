#include "support/gateway_process.hpp"

#include <gtest/gtest.h>

#include <csignal>

namespace headgate::test {
namespace {

// The port in the `nth` line of the log that has `announcement` before a URL.
std::optional<std::uint16_t> announced_port(const std::string& log, const std::string& announcement, std::size_t nth) {
    std::size_t at = log.find(announcement);
    for (; nth > 0 && at != std::string::npos; --nth) at = log.find(announcement, at + 1);
    const std::size_t end = at == std::string::npos ? at : log.find_first_of(" ,\n", at + announcement.size());
    if (end == std::string::npos) return std::nullopt;
    return static_cast<std::uint16_t>(std::stoul(log.substr(log.rfind(':', end) + 1)));
}

}  // namespace

std::size_t occurrences(const std::string& text, const std::string& part) {
    std::size_t count = 0;
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + part.size())) ++count;
    return count;
}

std::string headgate_binary() {
    return HEADGATE_BINARY;
}

Finished run_headgate(std::vector<std::string> arguments, const std::vector<std::string>& environment) {
    arguments.insert(arguments.begin(), headgate_binary());
    return run_program(arguments, environment);
}

GatewayProcess::GatewayProcess(const std::string& rules, const TempFolder* folder,
                               const std::vector<std::string>& environment)
    : folder_{folder != nullptr ? folder : &own_folder_} {
    save_rules(rules);
    const std::vector<std::string> command{headgate_binary(), "run", folder_->path() / "headgate.yaml"};
    process_ = std::make_unique<Process>(command, environment);
    const auto is_up = [this] { return announced_port(log(), "listening on ", 0).has_value(); };
    if (!eventually([&] { return process_->has_exited() || is_up(); }) || !is_up()) {
        throw std::runtime_error{"the gateway did not start:\n" + log()};
    }
}

GatewayProcess::~GatewayProcess() {
    // Both signals, so that it does not wait for clients that the test still holds.
    const bool was_stopped = process_->was_waited_for();
    process_->signal(SIGINT);
    process_->signal(SIGTERM);
    if (!eventually([this] { return process_->has_exited(); })) {
        ADD_FAILURE() << "the gateway did not stop:\n" << log();
    } else if (!was_stopped) {
        EXPECT_EQ(process_->wait(), 0) << log();
    }
}

std::uint16_t GatewayProcess::port(std::size_t listener) const {
    std::optional<std::uint16_t> found;
    if (!eventually([&] { return (found = announced_port(log(), "listening on ", listener)).has_value(); })) {
        throw std::runtime_error{"no such listener:\n" + log()};
    }
    return *found;
}

std::uint16_t GatewayProcess::admin_port() const {
    return announced_port(log(), "admin at ", 0).value();
}

Message GatewayProcess::get(const std::string& target, const std::vector<std::string>& fields) const {
    return request("GET", target, fields);
}

Message GatewayProcess::request(const std::string& method, const std::string& target,
                                const std::vector<std::string>& fields, const std::string& body) const {
    return connect().request(method, target, fields, body);
}

Message GatewayProcess::admin(const std::string& method, const std::string& target,
                              const std::vector<std::string>& fields) const {
    return Connection{admin_port()}.request(method, target, fields);
}

void GatewayProcess::save_rules(const std::string& rules) const {
    const bool listens = rules.starts_with("listen:") || rules.find("\nlisten:") != std::string::npos;
    const auto draft = folder_->write("headgate.yaml.new", listens ? rules : rules + "\nlisten: 127.0.0.1:0\n");
    std::filesystem::rename(draft, folder_->path() / "headgate.yaml");
}

bool GatewayProcess::reload(const std::string& rules) {
    const auto count = [this](const char* outcome) { return occurrences(log(), outcome); };
    const std::size_t taken = count("rules reloaded");
    const std::size_t refused = count("reload failed");
    save_rules(rules);
    process_->signal(SIGHUP);
    EXPECT_TRUE(eventually([&] { return count("rules reloaded") > taken || count("reload failed") > refused; }))
        << log();
    return count("rules reloaded") > taken;
}

bool GatewayProcess::logs(const std::string& text, std::size_t times) const {
    return eventually([&] { return occurrences(log(), text) >= times; });
}

int GatewayProcess::stop() {
    process_->signal(SIGTERM);
    return process_->wait();
}

}  // namespace headgate::test
