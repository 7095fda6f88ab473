#include "admin/admin_listener.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "admin/access.hpp"
#include "net/listener.hpp"

namespace headgate {
namespace {

constexpr Duration offer_check_interval = std::chrono::milliseconds{10};
constexpr int offer_patience_ms = 2000;

// A stopping gateway offers its admin port by listening on an abstract Unix socket that is named after the port.
// `attach` is bind, to make the offer, or connect, to take it.
Descriptor open_offer_socket(std::uint16_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
    sockaddr_un name{.sun_family = AF_UNIX};
    fmt::format_to(&name.sun_path[1], "headgate-admin-{}", port);
    Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (socket && attach(socket.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) socket.close();
    return socket;
}

bool becomes_readable(const Descriptor& socket, int patience_ms) {
    pollfd wanted{.fd = socket.get(), .events = POLLIN};
    return ::poll(&wanted, 1, patience_ms) > 0;
}

Descriptor listen_for_admin(const HostPort& address) {
    // The other gateway hangs up once it has closed the port.
    if (const Descriptor offer = open_offer_socket(address.port, ::connect)) becomes_readable(offer, offer_patience_ms);
    return std::move(listen_on(address, 1).sockets.front());
}

}  // namespace

AdminListener::AdminListener(const AdminSettings& settings, AdminBackend& gateway, Metrics& metrics, Executor& control,
                             Descriptor inherited)
    : control_{control},
      api_{gateway, metrics, control},
      server_{inherited ? std::move(inherited) : listen_for_admin(settings.address),
              {},
              [this](const HttpRequest& request, HttpCallback done) { handle(request, std::move(done)); }} {
    configure(settings);
}

void AdminListener::configure(const AdminSettings& settings) {
    if (settings.tls != settings_.tls) server_.set_tls(settings.tls);
    const std::lock_guard lock{mutex_};
    settings_ = settings;
}

std::string AdminListener::url() const {
    return fmt::format("{}://{}", settings_.tls ? "https" : "http", endpoint().to_string());
}

void AdminListener::handle(const HttpRequest& request, HttpCallback done) {
    if (request.head.method == "GET" && request.head.path() == "/healthz") {
        const std::lock_guard lock{mutex_};
        return done(with_safety_headers(check_access(request.head, settings_).value_or(text_reply(200, "ok\n"))));
    }
    control_.post([this, request, answer = std::move(done)] { api_.handle(request, answer); });
}

void AdminListener::offer_port() {
    offer_ = open_offer_socket(endpoint().port, ::bind);
    if (!offer_ || ::listen(offer_.get(), 1) != 0) return server_.close([this] { offer_.close(); });
    watch_offer();
}

void AdminListener::watch_offer() {
    if (becomes_readable(offer_, 0)) return server_.close([this] { offer_.close(); });
    server_.post_after(offer_check_interval, [this] { watch_offer(); });
}

}  // namespace headgate
