#include "support/connection.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <stdexcept>

#include "base/address.hpp"
#include "base/text.hpp"

namespace headgate::test {
namespace {

constexpr int patience_ms = 20'000;

using AddressInfo = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressInfo numeric_address(const std::string& host, std::uint16_t port) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) throw std::runtime_error{host};
    return {found, ::freeaddrinfo};
}

bool becomes_ready(int descriptor, short events, int patience) {
    pollfd entry{.fd = descriptor, .events = events};
    int ready = 0;
    do {
        ready = ::poll(&entry, 1, patience);
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
}

[[noreturn]] void close_and_throw(int descriptor, const std::string& what) {
    const std::string cause = std::strerror(errno);
    ::close(descriptor);
    throw std::runtime_error{what + ": " + cause};
}

std::string message_text(std::string text, const std::vector<std::string>& fields, const std::string& body,
                         bool sized) {
    for (const std::string& field : fields) text += field + "\r\n";
    if (sized) text += "Content-Length: " + std::to_string(body.size()) + "\r\n";
    return text + "\r\n" + body;
}

// Binds an abstract Unix socket named after the port, and leaves it open. No other test can bind that name until this
// process ends. gateway.mjs and gateway.py use the same names.
bool reserve_port(std::uint16_t port) {
    sockaddr_un address{.sun_family = AF_UNIX};
    // Node pads the name to the full length, so it fills it.
    std::string name = "headgate-test-port-" + std::to_string(port);
    name.resize(sizeof address.sun_path - 1, '.');
    name.copy(address.sun_path + 1, name.size());
    const int descriptor = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (::bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return true;
    ::close(descriptor);
    return false;
}

}  // namespace

std::vector<std::string> Message::all(const std::string& name) const {
    std::vector<std::string> values;
    for (const auto& [own_name, value] : fields) {
        if (equals_ignoring_case(own_name, name)) values.push_back(value);
    }
    return values;
}

std::string Message::field(const std::string& name) const {
    return has(name) ? all(name).front() : "";
}

std::string request_text(const std::string& method, const std::string& target, const std::vector<std::string>& fields,
                         const std::string& body) {
    std::string start = method + " " + target + " HTTP/1.1\r\n";
    bool has_host = false;
    for (const std::string& field : fields) has_host |= starts_with_ignoring_case(field, "Host:");
    if (!has_host) start += "Host: localhost\r\n";
    return message_text(start, fields, body, !body.empty() || method == "POST");
}

std::string reply_text(unsigned status, const std::string& body, const std::vector<std::string>& fields) {
    return message_text("HTTP/1.1 " + std::to_string(status) + " Status\r\n", fields, body, true);
}

Connection::Connection(std::uint16_t port, const std::string& host, const std::string& from) {
    const AddressInfo remote = numeric_address(host, port);
    const int descriptor = ::socket(remote->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!from.empty()) {
        const AddressInfo local = numeric_address(from, 0);
        if (::bind(descriptor, local->ai_addr, local->ai_addrlen) != 0) close_and_throw(descriptor, "bind " + from);
    }
    if (::connect(descriptor, remote->ai_addr, remote->ai_addrlen) != 0) close_and_throw(descriptor, "connect");
    *this = adopt(descriptor);
}

Connection Connection::adopt(int descriptor) {
    const int on = 1;
    ::setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    Connection connection;
    connection.descriptor_ = descriptor;
    return connection;
}

Connection::Connection(Connection&& other) noexcept {
    *this = std::move(other);
}

Connection& Connection::operator=(Connection&& other) noexcept {
    close();
    descriptor_ = std::exchange(other.descriptor_, -1);
    input_ = std::move(other.input_);
    was_reset_ = other.was_reset_;
    return *this;
}

bool Connection::send(std::string_view bytes) {
    while (!bytes.empty()) {
        if (!becomes_ready(descriptor_, POLLOUT, patience_ms)) throw std::runtime_error{"the other end does not read"};
        const ssize_t sent = ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN) return false;
        if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return true;
}

std::size_t Connection::send_until_blocked(std::string_view bytes) {
    std::size_t total = 0;
    while (total < bytes.size() && becomes_ready(descriptor_, POLLOUT, 300)) {
        const ssize_t sent =
            ::send(descriptor_, bytes.data() + total, bytes.size() - total, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0) break;
        total += static_cast<std::size_t>(sent);
    }
    return total;
}

void Connection::finish_sending() {
    ::shutdown(descriptor_, SHUT_WR);
}

void Connection::close() {
    if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

void Connection::reset() {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close();
}

bool Connection::fill() {
    if (!becomes_ready(descriptor_, POLLIN, patience_ms))
        throw std::runtime_error{"nothing came after: " + input_.substr(0, 500)};
    std::array<char, 65536> bytes;
    const ssize_t got = ::recv(descriptor_, bytes.data(), bytes.size(), 0);
    was_reset_ |= got < 0;
    if (got > 0) input_.append(bytes.data(), static_cast<std::size_t>(got));
    return got > 0;
}

std::string Connection::read(std::size_t count) {
    while (input_.size() < count && fill()) {
    }
    std::string bytes = input_.substr(0, count);
    input_.erase(0, count);
    return bytes;
}

std::string Connection::read_until(std::string_view end) {
    while (input_.find(end) == std::string::npos) {
        if (!fill()) return std::exchange(input_, {});
    }
    return read(input_.find(end) + end.size());
}

std::string Connection::read_to_end() {
    return read(std::string::npos);
}

bool Connection::awaits_close() {
    return input_.empty() && !fill();
}

bool Connection::is_silent() const {
    return input_.empty() && !becomes_ready(descriptor_, POLLIN, 0);
}

bool Connection::read_fields(FieldList& fields) {
    for (std::string line = read_until("\r\n"); line != "\r\n"; line = read_until("\r\n")) {
        if (!line.ends_with("\r\n")) return false;
        std::string_view value = std::string_view{line}.substr(0, line.size() - 2);
        const std::string_view name = take_until(value, ':');
        fields.emplace_back(name, trim(value));
    }
    return true;
}

Message Connection::read_head() {
    Message message;
    const std::string line = read_until("\r\n");
    message.line = line.substr(0, line.find('\r'));
    message.complete = read_fields(message.fields);
    if (message.complete && line.starts_with("HTTP/"))
        message.status = static_cast<unsigned>(std::stoul(line.substr(9, 3)));
    return message;
}

bool Connection::read_chunks(Message& message) {
    while (true) {
        const std::string line = read_until("\r\n");
        if (!line.ends_with("\r\n")) return false;
        const std::size_t size = std::stoul(line, nullptr, 16);
        if (size == 0) return read_fields(message.trailers);
        message.body += read(size);
        if (read(2) != "\r\n") return false;
    }
}

void Connection::read_body(Message& message) {
    const unsigned status = message.status;
    if (!message.complete || status / 100 == 1 || status == 204 || status == 304) return;
    if (message.has("Transfer-Encoding")) {
        message.complete = read_chunks(message);
    } else if (message.has("Content-Length")) {
        const std::size_t length = std::stoul(message.field("Content-Length"));
        message.body = read(length);
        message.complete = message.body.size() == length;
    } else if (status != 0) {
        message.body = read_to_end();
        message.complete = !was_reset_;
    }
}

Message Connection::read_message() {
    Message message = read_head();
    read_body(message);
    return message;
}

Message Connection::request(const std::string& method, const std::string& target,
                            const std::vector<std::string>& fields, const std::string& body) {
    send(request_text(method, target, fields, body));
    return method == "HEAD" ? read_head() : read_message();
}

Listener::Listener(const std::string& host, std::uint16_t port, int backlog) : host_{host} {
    const AddressInfo local = numeric_address(host, port);
    descriptor_ = ::socket(local->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int on = 1;
    ::setsockopt(descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (::bind(descriptor_, local->ai_addr, local->ai_addrlen) != 0 || ::listen(descriptor_, backlog) != 0) {
        close_and_throw(descriptor_, "listen on " + host);
    }
    // The port has the same place in both families' addresses.
    sockaddr_in6 bound{};
    socklen_t size = sizeof bound;
    ::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&bound), &size);
    port_ = ntohs(bound.sin6_port);
}

Listener::~Listener() {
    ::close(descriptor_);
}

std::string Listener::url() const {
    return "http://" + HostPort{host_, port_}.to_string();
}

Connection Listener::accept() {
    if (!has_caller(patience_ms)) throw std::runtime_error{"nobody connected"};
    return Connection::adopt(::accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC));
}

bool Listener::has_caller(int patience) const {
    return becomes_ready(descriptor_, POLLIN, patience);
}

std::uint16_t free_port() {
    // Redis Cluster also takes the port 10,000 above its own.
    for (std::uint16_t port = 11'000; port < 21'000; ++port) {
        if (!reserve_port(port)) continue;
        try {
            return Listener{"127.0.0.1", port}.port();
        } catch (const std::runtime_error&) {
            if (errno != EADDRINUSE) throw;
        }
    }
    throw std::runtime_error{"no port is free"};
}

bool is_listening(std::uint16_t port) {
    try {
        return Connection{port}.descriptor() >= 0;
    } catch (const std::runtime_error&) {
        return false;
    }
}

}  // namespace headgate::test
