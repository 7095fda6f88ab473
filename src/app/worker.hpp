#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "http1/server.hpp"
#include "http2/server.hpp"
#include "proxy/proxy.hpp"

namespace headgate {

// All that a worker takes from one set of rules.
struct WorkerConfig {
    std::shared_ptr<ConfigSnapshot> snapshot;
    // For each listener; null for plain HTTP.
    std::vector<std::shared_ptr<const ServerTls>> tls;
    // With `connections` worked out.
    Maxima max;
};

// A thread that accepts connections and serves their requests. Its calls come from the control thread;
// the callbacks run on its own.
class Worker {
public:
    // `sockets` are in the order of the settings' listeners.
    Worker(EventLoop& loop, ConnectionCounter& counter, Logs& logs, std::vector<Descriptor> sockets);
    ~Worker();

    void start(WorkerConfig configs);
    void adopt(WorkerConfig configs, std::function<void()> done);
    // Stops accepting, and calls `done` when the last connection has closed.
    void drain(std::function<void()> done);
    void close_connections();
    // Waits for the thread to end, cutting whatever is still under way.
    void stop();

private:
    class Door;

    void follow(WorkerConfig configs);

    EventLoop& loop_;
    // Before `clients_`, whose connections refer to all of these.
    std::vector<std::unique_ptr<Door>> doors_;
    Http1Server http1_;
    Http2Server http2_;
    ConnectionSet clients_;
    Proxy proxy_;
    std::vector<std::shared_ptr<const ServerTls>> tls_;
    std::thread thread_;
};

}  // namespace headgate
