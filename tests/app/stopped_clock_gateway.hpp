#pragma once

#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <map>
#include <thread>

#include "app/gateway.hpp"
#include "app/name_server.hpp"
#include "support/connection.hpp"
#include "support/manual_executor.hpp"
#include "support/process.hpp"

namespace headgate::test {

// The real gateway on real sockets, with one worker, whose clock and name server are the test's.
class StoppedClockGateway {
public:
    explicit StoppedClockGateway(const std::string& rules, std::map<std::string, std::string> names = {})
        : names_{std::move(names)},
          console_{clock_, STDERR_FILENO},
          gateway_{{clock_, console_, {}},
                   load(rules + "\nlisten: 127.0.0.1:0\nworkers: 1\nwatch: false\nlog: {level: error}")},
          port_{gateway_.endpoints().front().port},
          thread_{[this] {
              gateway_.run();
              has_stopped_ = true;
          }} {
        std::signal(SIGPIPE, SIG_IGN);
    }
    ~StoppedClockGateway() {
        stop();
        stop();
        thread_.join();
    }

    [[nodiscard]] std::uint16_t port() const { return port_; }
    [[nodiscard]] std::uint16_t admin_port() const { return gateway_.admin_endpoint()->port; }
    [[nodiscard]] Connection connect(const std::string& from = "") const {
        return Connection{port(), "127.0.0.1", from};
    }
    void stop() {
        gateway_.control().post([this] { gateway_.stop(); });
    }
    [[nodiscard]] bool has_stopped() const { return has_stopped_; }

    // Moves the clock at once.
    void skip(Duration by) { clock_.advance(by); }
    // Moves the clock, once the worker has dealt with all that was sent to it before.
    void advance(Duration by) {
        catch_up();
        clock_.advance(by);
    }
    // The same, and then waits until the worker has acted on every deadline that has passed.
    void advance_and_settle(Duration by) {
        advance(by);
        std::promise<void> reached;
        EventLoop& worker = gateway_.worker_loop(0);
        worker.post([&] { worker.post_after({}, [&reached] { reached.set_value(); }); });
        reached.get_future().wait();
    }

    // Runs `task` on the worker's thread, and waits for it.
    void on_worker(const std::function<void()>& task) {
        std::promise<void> done;
        gateway_.worker_loop(0).post([&] {
            task();
            done.set_value();
        });
        done.get_future().wait();
    }

    void move_name(const std::string& name, const std::string& address) { names_.move(name, address); }

private:
    static LoadResult load(const std::string& rules) {
        LoadResult result = parse_config(rules, "rules.yaml");
        if (!result.config) throw std::runtime_error{result.errors.front()};
        return result;
    }
    // Each round trip takes the worker through at least one turn of its loop. Its 400 is charged to its address.
    void catch_up() const {
        for (int round = 0; round < 3 && is_listening(port()); ++round) {
            Connection probe = connect("127.0.0.99");
            probe.send("?\r\n\r\n");
            probe.read_message();
        }
    }

    ManualExecutor clock_;
    NameServer names_;
    Console console_;
    Gateway gateway_;
    std::uint16_t port_;
    std::atomic<bool> has_stopped_ = false;
    std::thread thread_;
};

}  // namespace headgate::test
