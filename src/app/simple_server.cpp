#include "app/simple_server.hpp"

namespace headgate {
namespace {

// Knows whether the client is still there when its reply is ready.
struct AwaitedReply final : RequestHandler {
    explicit AwaitedReply(ClientStream& client) : stream{&client} { client.set_handler(*this); }

    void on_progress() override {}
    void on_client_gone() override {
        stream = nullptr;
        self.reset();
    }

    ClientStream* stream;
    // Set for as long as the stream may call.
    std::shared_ptr<AwaitedReply> self;
};

}  // namespace

SimpleServer::SimpleServer(EventLoop& loop, const HostPort& address, std::uint64_t max_connections, Handler handler)
    : handler_{std::move(handler)},
      clients_{loop, connection_counter_},
      listening_{listen_on(address, 1)},
      acceptor_{loop, std::move(listening_.sockets.front()), *this} {
    clients_.configure({}, {.connections = max_connections});
}

void SimpleServer::on_accepted(Descriptor descriptor, const IpAddress& peer) {
    if (ClientConnection* connection = clients_.admit(std::move(descriptor), peer, false))
        http1_.serve(*connection, *this);
}

void SimpleServer::serve(ClientStream& stream) {
    if (const HttpError error = stream.request().error) {
        reply_.start_problem(error.status, error.detail);
        return send(stream);
    }
    const auto awaited = std::make_shared<AwaitedReply>(stream);
    awaited->self = awaited;
    handler_(stream.request().head, [this, awaited](const AdminReply& reply) {
        if (awaited->stream == nullptr) return;
        reply_.start(reply.status, reply.content_type, reply.body);
        for (const auto& [name, value] : reply.headers) reply_.fields().add(name, value);
        send(*awaited->stream);
        awaited->on_client_gone();
    });
}

void SimpleServer::send(ClientStream& stream) {
    reply_.write_to(stream, clients_.loop().recent_instant().wall);
    stream.finish();
}

}  // namespace headgate
