#include "net/socket.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cerrno>

namespace headgate {

Socket::Socket(Poller& poller, Descriptor descriptor, SocketObserver& observer)
    : poller_{poller},
      observer_{&observer},
      descriptor_{std::move(descriptor)},
      handle_{descriptor_ ? poller.add(descriptor_.get(), *this) : 0} {
    if (!descriptor_) broken_ = readable_ = writable_ = peer_finished_ = true;
}

Socket::~Socket() {
    close();
}

void Socket::on_events(std::uint32_t events) {
    if ((events & (EPOLLERR | EPOLLHUP)) != 0) events |= EPOLLIN | EPOLLOUT | EPOLLRDHUP;
    readable_ |= (events & EPOLLIN) != 0;
    writable_ |= (events & EPOLLOUT) != 0;
    peer_finished_ |= (events & EPOLLRDHUP) != 0;
    broken_ |= (events & EPOLLERR) != 0;
    if (readable_) observer_->read_ahead();
}

Transfer Socket::read(std::span<char> into) {
    return tls_ ? read_tls(into) : receive(into, 0);
}

Transfer Socket::write(std::string_view bytes, bool last) {
    return tls_ ? write_tls(bytes) : send(bytes, last ? MSG_MORE : 0);
}

Transfer Socket::peek(std::span<char> into) {
    return receive(into, MSG_PEEK);
}

// Here and in `send`, libc's wrapper would allow for the thread being cancelled, at two atomic operations a call.
Transfer Socket::receive(std::span<char> into, int flags) {
    if (!readable_) return {Io::blocked};
    poller_.note_read();
    const Transfer got =
        outcome_of_read(::syscall(SYS_recvfrom, descriptor_.get(), into.data(), into.size(), flags, nullptr, nullptr));
    // A short read emptied the kernel's queue: more bytes will bring a new edge. An end already reported will not.
    if (got.status == Io::done && got.bytes < into.size() && flags == 0 && !peer_finished_) readable_ = false;
    return got;
}

Transfer Socket::send(std::string_view bytes, int flags) {
    if (write_failed_) return {Io::failed};
    if (!writable_) return {Io::blocked};
    const Transfer sent = outcome_of_write(
        ::syscall(SYS_sendto, descriptor_.get(), bytes.data(), bytes.size(), flags | MSG_NOSIGNAL, nullptr, 0));
    if (sent.status == Io::done && sent.bytes < bytes.size() && !broken_) writable_ = false;
    return sent;
}

Transfer Socket::splice_to(int pipe, std::size_t most) {
    if (!readable_) return {Io::blocked};
    return outcome_of_read(::splice(descriptor_.get(), nullptr, pipe, nullptr, most, SPLICE_F_NONBLOCK));
}

Transfer Socket::splice_from(int pipe, std::size_t most) {
    if (!writable_) return {Io::blocked};
    return outcome_of_write(::splice(pipe, nullptr, descriptor_.get(), nullptr, most, SPLICE_F_NONBLOCK));
}

Transfer Socket::outcome_of_read(ssize_t result) {
    if (result > 0) return {Io::done, static_cast<std::size_t>(result)};
    if (result < 0 && errno == EAGAIN && !broken_) {
        readable_ = false;
        return {Io::blocked};
    }
    peer_finished_ = true;
    // A write may have taken the error, leaving a reset to look like an end.
    broken_ |= result < 0;
    return {broken_ ? Io::failed : Io::closed};
}

Transfer Socket::outcome_of_write(ssize_t result) {
    if (result > 0) return {Io::done, static_cast<std::size_t>(result)};
    if (result < 0 && errno == EAGAIN && !broken_) {
        writable_ = false;
        return {Io::blocked};
    }
    write_failed_ = broken_ = readable_ = peer_finished_ = true;
    return {Io::failed};
}

void Socket::finish_writing() {
    send_close_notify();
    ::shutdown(descriptor_.get(), SHUT_WR);
}

void Socket::close() {
    if (!descriptor_) return;
    send_close_notify();
    descriptor_.close();
    poller_.remove(handle_);
    // Any later call goes to the kernel, and fails there.
    broken_ = readable_ = writable_ = peer_finished_ = true;
}

void Socket::reset() {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(descriptor_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    broken_ = true;
    close();
}

}  // namespace headgate
