#pragma once

#include <functional>

#include "admin/admin_reply.hpp"
#include "http1/server.hpp"
#include "message/local_reply.hpp"
#include "net/connection_set.hpp"
#include "net/listener.hpp"

namespace headgate {

// A plain HTTP/1 listener whose replies are made whole, from a request's head alone: the admin's, and the demo's API.
class SimpleServer final : AcceptObserver, Service {
public:
    // The head lasts for the call. The callback may be called later, on the loop's thread.
    using Handler = std::function<void(const RequestHead&, AdminCallback)>;

    // Throws std::runtime_error when it cannot listen.
    SimpleServer(EventLoop& loop, const HostPort& address, std::uint64_t max_connections, Handler handler);

    [[nodiscard]] const Endpoint& endpoint() const { return listening_.endpoint; }

private:
    void on_accepted(Descriptor descriptor, const IpAddress& peer) override;
    bool on_out_of_descriptors() override { return clients_.displace_one(); }
    void serve(ClientStream& stream) override;
    void send(ClientStream& stream);

    Handler handler_;
    LocalReply reply_;
    Http1Server http1_;
    ConnectionCounter connection_counter_;
    ConnectionSet clients_;
    ListeningSockets listening_;
    Acceptor acceptor_;
};

}  // namespace headgate
