#include "support/origin.hpp"

#include <sys/socket.h>

#include <stdexcept>

namespace headgate::test {

Origin::Origin(Answer answer, const std::string& host, std::uint16_t port)
    : answer_{std::move(answer)}, listener_{host, port}, acceptor_{[this] {
          while (!stopping_) {
              if (!listener_.has_caller(10)) continue;
              const std::lock_guard lock{mutex_};
              Connection* connection = &connections_.emplace_back(listener_.accept());
              threads_.emplace_back([this, connection] { serve(*connection); });
          }
      }} {}

Origin::~Origin() {
    stopping_ = true;
    acceptor_.join();
    for (const Connection& connection : connections_) ::shutdown(connection.descriptor(), SHUT_RDWR);
    for (std::thread& thread : threads_) thread.join();
}

void Origin::serve(Connection& connection) {
    try {
        for (Message request = connection.read_message(); request.complete; request = connection.read_message()) {
            {
                const std::lock_guard lock{mutex_};
                requests_.push_back(request);
            }
            std::string reply = answer_ ? answer_(request) : reply_text(200, "ok");
            const std::size_t head_size = reply.find("\r\n\r\n") + 4;
            const bool closes = reply.substr(0, head_size).find("Connection: close") != std::string::npos;
            if (request.line.starts_with("HEAD ")) reply.resize(head_size);
            if (!connection.send(reply) || closes) break;
        }
    } catch (const std::runtime_error&) {
        // Idle too long: it closes, as any server would.
    }
    ::shutdown(connection.descriptor(), SHUT_RDWR);
}

std::vector<Message> Origin::requests() const {
    const std::lock_guard lock{mutex_};
    return requests_;
}

std::size_t Origin::request_count() const {
    const std::lock_guard lock{mutex_};
    return requests_.size();
}

std::size_t Origin::connection_count() const {
    const std::lock_guard lock{mutex_};
    return connections_.size();
}

}  // namespace headgate::test
