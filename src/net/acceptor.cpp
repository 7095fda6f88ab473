#include "net/acceptor.hpp"

#include <poll.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>

#include "net/endpoint.hpp"

namespace headgate {
namespace {

constexpr int accepts_per_turn = 64;
constexpr Duration accept_pause = std::chrono::milliseconds{50};

}  // namespace

struct Acceptor::Watch : boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type> {
    using basic_stream_descriptor::basic_stream_descriptor;
};

Acceptor::Acceptor(EventLoop& loop, const Descriptor& socket, AcceptObserver& observer)
    : loop_{loop},
      socket_{socket},
      observer_{observer},
      watch_{std::make_shared<Watch>(loop.io().get_executor())},
      retry_{loop.deadlines(), *this} {
    await_connections();
}

Acceptor::~Acceptor() {
    if (watch_->is_open()) watch_->release();
}

void Acceptor::await_connections() {
    boost::system::error_code error;
    if (!watch_->is_open() && watch_->assign(socket_.get(), error)) return retry_.set(loop_.recent() + accept_pause);
    watch_->async_wait(Watch::wait_read, [this, alive = std::weak_ptr{watch_}](boost::system::error_code failed) {
        if (alive.expired()) return;
        loop_.tick();
        if (accept_waiting(accepts_per_turn) && !failed) return await_connections();
        retry_.set(loop_.recent() + accept_pause);
    });
}

bool Acceptor::accept_waiting(int most) {
    for (int i = 0; i < most; ++i) {
        // An accept that finds nothing still builds and destroys a socket; asking first is far cheaper.
        pollfd waiting{.fd = socket_.get(), .events = POLLIN};
        if (i > 0 && ::poll(&waiting, 1, 0) == 0) break;
        SocketAddress peer;
        Descriptor connection{::accept4(socket_.get(), peer.get(), &peer.length(), SOCK_NONBLOCK | SOCK_CLOEXEC)};
        if (connection) {
            observer_.on_accepted(std::move(connection), peer.endpoint().address);
        } else if (errno == EAGAIN) {
            break;
        } else if (errno != ECONNABORTED) {
            if ((errno != EMFILE && errno != ENFILE) || !observer_.on_out_of_descriptors()) return false;
        }
    }
    return true;
}

}  // namespace headgate
