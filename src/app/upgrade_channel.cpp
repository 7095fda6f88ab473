#include "app/upgrade_channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

namespace headgate {
namespace {

// A message's text and room for its descriptor, as sendmsg and recvmsg take them.
struct Envelope {
    Envelope(char* text, std::size_t size) : part{text, size} {}

    iovec part;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

bool UpgradeChannel::await(short events, Duration timeout) const {
    pollfd wanted{.fd = socket_.get(), .events = events};
    const auto milliseconds = static_cast<int>(timeout / std::chrono::milliseconds{1});
    int count = 0;
    while ((count = ::poll(&wanted, 1, milliseconds)) < 0 && errno == EINTR) continue;
    return count > 0;
}

bool UpgradeChannel::has_news() const {
    return await(POLLIN, {});
}

bool UpgradeChannel::send(std::string_view text, int descriptor) const {
    std::string copy{text};
    Envelope envelope{copy.data(), copy.size()};
    cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    if (descriptor < 0) envelope.header.msg_controllen = 0;
    while (::sendmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || !await(POLLOUT, patience)) return false;
    }
    return true;
}

std::optional<UpgradeMessage> UpgradeChannel::receive(Duration timeout) const {
    if (!await(POLLIN, timeout)) return std::nullopt;
    const ssize_t size = ::recv(socket_.get(), nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    if (size <= 0) return std::nullopt;
    UpgradeMessage message{std::string(static_cast<std::size_t>(size), '\0')};
    Envelope envelope{message.text.data(), message.text.size()};
    if (::recvmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != size) return std::nullopt;
    if (const cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header)) {
        int descriptor = -1;
        std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
        message.descriptor = Descriptor{descriptor};
    }
    if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) return std::nullopt;
    return message;
}

}  // namespace headgate
