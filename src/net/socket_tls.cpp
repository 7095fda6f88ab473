#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <system_error>

#include "net/socket.hpp"

namespace headgate {

// Leads OpenSSL's reads and writes through the socket, so that they too are skipped when they would block.
struct SocketBio {
    static int read(BIO* bio, char* into, int size) {
        Socket& socket = *static_cast<Socket*>(BIO_get_data(bio));
        return report(bio, socket, socket.receive({into, static_cast<std::size_t>(size)}, 0), BIO_FLAGS_READ);
    }
    static int write(BIO* bio, const char* bytes, int size) {
        Socket& socket = *static_cast<Socket*>(BIO_get_data(bio));
        return report(bio, socket, socket.send({bytes, static_cast<std::size_t>(size)}, 0), BIO_FLAGS_WRITE);
    }
    static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
        return command == BIO_CTRL_FLUSH ? 1 : 0;
    }
    static int report(BIO* bio, Socket& socket, Transfer transfer, int direction) {
        socket.transport_ = transfer.status;
        BIO_clear_retry_flags(bio);
        if (transfer.status == Io::blocked) BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
        return transfer.status == Io::done ? static_cast<int>(transfer.bytes) : -1;
    }

    static const BIO_METHOD* method() {
        static const BIO_METHOD* const instance = [] {
            BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "headgate socket");
            BIO_meth_set_read(made, read);
            BIO_meth_set_write(made, write);
            BIO_meth_set_ctrl(made, control);
            return made;
        }();
        return instance;
    }
};

void TlsSessionDeleter::operator()(ssl_st* session) const {
    SSL_free(session);
}

bool Socket::start_tls(TlsSession session) {
    BIO* bio = session ? BIO_new(SocketBio::method()) : nullptr;
    if (bio == nullptr) return false;
    BIO_set_data(bio, this);
    SSL_set_bio(session.get(), bio, bio);
    tls_ = std::move(session);
    return true;
}

Io Socket::handshake() {
    transport_ = Io::done;
    if (SSL_do_handshake(tls_.get()) != 1) return tls_stopped_because();
    tls_has_more_ = SSL_has_pending(tls_.get()) != 0;
    return Io::done;
}

Transfer Socket::read_tls(std::span<char> into) {
    std::size_t total = 0;
    while (total < into.size() && may_read()) {
        std::size_t got = 0;
        transport_ = Io::done;
        if (SSL_read_ex(tls_.get(), into.data() + total, into.size() - total, &got) != 1) {
            const Io status = tls_stopped_because();
            // An end must be met again by the next call, and a read that waits to write must be tried again.
            tls_has_more_ = status != Io::blocked || SSL_want_write(tls_.get());
            if (total == 0) return {status};
            break;
        }
        total += got;
        tls_has_more_ = SSL_has_pending(tls_.get()) != 0;
    }
    return {total > 0 ? Io::done : Io::blocked, total};
}

Transfer Socket::write_tls(std::string_view bytes) {
    if (!writable_) return {Io::blocked};
    std::size_t sent = 0;
    transport_ = Io::done;
    if (SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &sent) == 1) return {Io::done, sent};
    return {tls_stopped_because() == Io::blocked ? Io::blocked : Io::failed};
}

// SSL_get_error is not asked: it trusts the thread's error queue, which other users of OpenSSL leave entries in.
Io Socket::tls_stopped_because() {
    if (transport_ == Io::blocked) return Io::blocked;
    ERR_clear_error();
    peer_finished_ = true;
    if (transport_ == Io::closed || (SSL_get_shutdown(tls_.get()) & SSL_RECEIVED_SHUTDOWN) != 0) return Io::closed;
    broken_ = true;
    return Io::failed;
}

void Socket::send_close_notify() {
    if (!tls_ || broken_ || SSL_in_init(tls_.get()) || (SSL_get_shutdown(tls_.get()) & SSL_SENT_SHUTDOWN) != 0) return;
    if (SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
}

std::string_view Socket::negotiated_protocol() const {
    const unsigned char* name = nullptr;
    unsigned size = 0;
    if (tls_) SSL_get0_alpn_selected(tls_.get(), &name, &size);
    return {reinterpret_cast<const char*>(name), size};
}

std::string Socket::failure() const {
    if (tls_) {
        const long verdict = SSL_get_verify_result(tls_.get());
        if (verdict == X509_V_OK || SSL_get_verify_mode(tls_.get()) == SSL_VERIFY_NONE) return "TLS handshake failed";
        return std::string{"certificate refused: "} + X509_verify_cert_error_string(verdict);
    }
    int code = 0;
    socklen_t size = sizeof code;
    ::getsockopt(descriptor_.get(), SOL_SOCKET, SO_ERROR, &code, &size);
    return std::generic_category().message(code != 0 ? code : ECONNREFUSED);
}

}  // namespace headgate
