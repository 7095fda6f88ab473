#pragma once

#include <memory>
#include <string>

#include "http1/codec.hpp"
#include "net/event_loop.hpp"
#include "upstream/backend.hpp"

namespace headgate {

inline constexpr std::size_t max_reply_head = std::size_t{256} * 1024;

// An HTTP/1.1 connection to a backend.
class UpstreamConnection {
public:
    // Starts to connect. Null when this process has no descriptor to spare.
    [[nodiscard]] static std::unique_ptr<UpstreamConnection> open(EventLoop& loop, std::shared_ptr<Backend> backend,
                                                                  SocketObserver& observer);
    // `refusal` is the error that connect gave at once, or 0.
    UpstreamConnection(EventLoop& loop, std::shared_ptr<Backend> backend, Descriptor descriptor, int refusal,
                       SocketObserver& observer);

    // Takes TCP and TLS as far as they will go.
    [[nodiscard]] Io establish();
    // Why `establish` failed.
    [[nodiscard]] std::string failure() const;
    // Between requests: false when the backend has closed it or spoken out of turn.
    [[nodiscard]] bool is_quiet();

    [[nodiscard]] Backend& backend() { return *backend_; }
    [[nodiscard]] Socket& socket() { return socket_; }
    [[nodiscard]] Http1Codec& codec() { return codec_; }

private:
    std::shared_ptr<Backend> backend_;
    Socket socket_;
    Http1Codec codec_;
    int refusal_;
};

}  // namespace headgate
