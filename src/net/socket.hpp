#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "net/descriptor.hpp"
#include "net/poller.hpp"

struct ssl_st;

namespace headgate {

enum class Io { done, blocked, closed, failed };

struct Transfer {
    Io status = Io::done;
    // At least 1 when `done`.
    std::size_t bytes = 0;
};

class SocketObserver {
public:
    // Something may have changed; it is no promise. The callee may destroy the socket.
    virtual void on_ready() = 0;
    // Bytes have come. A chance to read them into a buffer, and do nothing else, before `on_ready`.
    virtual void read_ahead() {}

protected:
    ~SocketObserver() = default;
};

struct TlsSessionDeleter {
    void operator()(ssl_st* session) const;
};
using TlsSession = std::unique_ptr<ssl_st, TlsSessionDeleter>;

// A non-blocking connection, plain or under TLS. It remembers what the kernel last said,
// so a call that would block makes no system call. After `blocked`, the observer is told when to try again.
class Socket final : Pollable {
public:
    // Without a descriptor it is broken from the start.
    Socket(Poller& poller, Descriptor descriptor, SocketObserver& observer);
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;
    ~Socket();

    void observe(SocketObserver& observer) { observer_ = &observer; }
    // Tells the observer again after the others have had their turn.
    void wake() {
        if (descriptor_) poller_.wake(handle_);
    }

    [[nodiscard]] Transfer read(std::span<char> into);
    // Under TLS, a `blocked` write must be repeated with the same first bytes.
    // `last` lets the kernel send them in one packet with the close that follows.
    [[nodiscard]] Transfer write(std::string_view bytes, bool last = false);

    // For plain sockets only.
    [[nodiscard]] Transfer peek(std::span<char> into);
    [[nodiscard]] Transfer splice_to(int pipe, std::size_t most);
    [[nodiscard]] Transfer splice_from(int pipe, std::size_t most);

    // False when OpenSSL could not set the session up.
    [[nodiscard]] bool start_tls(TlsSession session);
    [[nodiscard]] Io handshake();
    [[nodiscard]] bool is_tls() const { return tls_ != nullptr; }
    // What ALPN chose, if anything.
    [[nodiscard]] std::string_view negotiated_protocol() const;
    // Why a connection or a handshake failed.
    [[nodiscard]] std::string failure() const;

    [[nodiscard]] bool may_read() const { return readable_ || tls_has_more_; }
    // For an outgoing connection: it is established, or has failed.
    [[nodiscard]] bool may_write() const { return writable_; }
    // The peer will send nothing more, though some of what it sent may be unread.
    [[nodiscard]] bool peer_finished() const { return peer_finished_; }
    // Reset, timed out or closed.
    [[nodiscard]] bool is_broken() const { return broken_; }

    void finish_writing();
    void close();
    // Closes so that the peer sees an error instead of an end.
    void reset();

private:
    friend struct SocketBio;

    void on_events(std::uint32_t events) override;
    void on_turn() override { observer_->on_ready(); }
    Transfer receive(std::span<char> into, int flags);
    Transfer send(std::string_view bytes, int flags);
    Transfer outcome_of_read(ssize_t result);
    Transfer outcome_of_write(ssize_t result);
    Transfer read_tls(std::span<char> into);
    Transfer write_tls(std::string_view bytes);
    Io tls_stopped_because();
    void send_close_notify();

    Poller& poller_;
    SocketObserver* observer_;
    TlsSession tls_;
    Descriptor descriptor_;
    Poller::Handle handle_;
    // What became of OpenSSL's last call to the kernel.
    Io transport_ = Io::done;
    bool readable_ = false;
    bool writable_ = false;
    bool peer_finished_ = false;
    bool broken_ = false;
    // Later writes fail too, so that a caller who took the failure for congestion is not left waiting.
    bool write_failed_ = false;
    bool tls_has_more_ = false;
};

}  // namespace headgate
