#include "identity/issuer/key_set_server.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <unistd.h>

#include <stdexcept>

namespace headgate::test {

KeySetServer::KeySetServer(std::string document) : listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, generic, size) != 0 || listen(listener_, 8) != 0 ||
        getsockname(listener_, generic, &size) != 0) {
        throw std::runtime_error{"cannot listen on loopback"};
    }
    url_ = fmt::format("http://127.0.0.1:{}/jwks.json", ntohs(address.sin_port));
    serve(std::move(document));
    thread_ = std::thread{[this] {
        for (int connection = 0; (connection = accept(listener_, nullptr, nullptr)) >= 0; close(connection))
            answer(connection);
    }};
}

KeySetServer::~KeySetServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
}

void KeySetServer::serve(std::string document, unsigned status) {
    const std::lock_guard lock{mutex_};
    reply_ = fmt::format("HTTP/1.1 {} Whatever\r\nContent-Length: {}\r\n\r\n{}", status, document.size(), document);
}

void KeySetServer::await_requests(int count) {
    std::unique_lock lock{mutex_};
    const int awaited = requests_ + count;
    if (!asked_.wait_for(lock, std::chrono::seconds{30}, [&] { return requests_ >= awaited; })) {
        throw std::runtime_error{"nobody asked for the key set"};
    }
}

void KeySetServer::answer(int connection) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && recv(connection, &byte, 1, 0) == 1;) request += byte;
    std::unique_lock lock{mutex_};
    const std::string reply = reply_;
    ++requests_;
    lock.unlock();
    asked_.notify_all();
    send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
}

}  // namespace headgate::test
