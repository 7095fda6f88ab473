#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "admin/admin_api.hpp"
#include "admin/http_server.hpp"
#include "net/descriptor.hpp"

namespace headgate {

// The admin API on its socket. The server's own thread answers /healthz, so a busy control thread does not fail it.
// Other routes are posted to the control thread, from which all calls come.
class AdminListener {
public:
    // Listens, unless `inherited` is a socket that already does. Throws std::runtime_error.
    AdminListener(const AdminSettings& settings, AdminBackend& gateway, Metrics& metrics, Executor& control,
                  Descriptor inherited = {});

    // Begins to answer, once the gateway has its first rules.
    void start() {
        api_.keep_history();
        server_.start();
    }
    // Takes the tokens and the certificate of new rules.
    void configure(const AdminSettings& settings);
    // For a gateway that is stopping: goes on answering until a new gateway wants the port, and then closes.
    void offer_port();
    // Stops listening at once, as after an upgrade.
    void close() { server_.close(); }

    [[nodiscard]] const Endpoint& endpoint() const { return server_.endpoint(); }
    // `http://127.0.0.1:9090`
    [[nodiscard]] std::string url() const;
    // The listening socket, to hand to another process.
    [[nodiscard]] int descriptor() const { return server_.descriptor(); }

private:
    void handle(const HttpRequest& request, HttpCallback done);
    void watch_offer();

    Executor& control_;
    AdminApi api_;
    // Guards `settings_` against the server's thread, which only reads.
    std::mutex mutex_;
    AdminSettings settings_;
    Descriptor offer_;
    HttpServer server_;
};

}  // namespace headgate
