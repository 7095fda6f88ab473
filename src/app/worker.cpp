#include "app/worker.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include "net/handshake.hpp"
#include "net/listener.hpp"

namespace headgate {

// This worker's side of one listener.
class Worker::Door final : AcceptObserver, Entrance, Service {
public:
    Door(Worker& worker, std::size_t position, Descriptor socket)
        : worker_{worker},
          position_{position},
          acceptor_{std::in_place, worker.loop_, std::move(socket), as_observer()} {}

    void close() {
        // Closing resets the connections that wait to be accepted, whose clients think that they are in.
        constexpr int whole_backlog = 65535;
        acceptor_->accept_waiting(whole_backlog);
        acceptor_.reset();
    }

private:
    AcceptObserver& as_observer() { return *this; }
    [[nodiscard]] const ListenSettings& settings() const {
        return worker_.proxy_.snapshot().config->settings.listeners[position_];
    }

    void on_accepted(Descriptor descriptor, const IpAddress& peer) override {
        const bool trusted = is_trusted_proxy(peer);
        const bool expects_proxy_header = settings().proxy_protocol;
        if (expects_proxy_header && !trusted) return turn_away(peer);
        ClientConnection* connection = worker_.clients_.admit(std::move(descriptor), peer, trusted);
        if (connection == nullptr) return;
        const std::shared_ptr<const ServerTls>& tls = worker_.tls_[position_];
        if (!tls && !expects_proxy_header) return begin_http(*connection);
        Entrance& entrance = *this;
        connection->speak(std::make_unique<Handshake>(*connection, entrance, expects_proxy_header, tls));
    }

    void turn_away(const IpAddress& peer) {
        if (std::exchange(has_warned_, true)) return;
        worker_.proxy_.log().warn(fmt::format(
            "closed a connection from {}: a listener with proxy_protocol serves only clients.trusted_proxies",
            peer.to_string()));
    }

    bool on_out_of_descriptors() override { return worker_.proxy_.free_a_descriptor(); }

    [[nodiscard]] bool is_trusted_proxy(const IpAddress& peer) const override {
        return worker_.proxy_.snapshot().evaluator.is_trusted_proxy(peer);
    }

    void begin_http(ClientConnection& connection) override {
        if (connection.socket().negotiated_protocol() == "h2") {
            worker_.http2_.serve(connection, *this);
        } else {
            worker_.http1_.serve(connection, *this);
        }
    }

    void serve(ClientStream& stream) override { worker_.proxy_.serve(stream, settings().mode); }

    Worker& worker_;
    std::size_t position_;
    std::optional<Acceptor> acceptor_;
    bool has_warned_ = false;
};

Worker::Worker(EventLoop& loop, ConnectionCounter& counter, Logs& logs, std::vector<Descriptor> sockets)
    : loop_{loop}, clients_{loop, counter}, proxy_{clients_, logs} {
    for (Descriptor& socket : sockets)
        doors_.push_back(std::make_unique<Door>(*this, doors_.size(), std::move(socket)));
}

Worker::~Worker() {
    stop();
}

void Worker::start(WorkerConfig configs) {
    follow(std::move(configs));
    thread_ = std::thread{[this] {
        ::pthread_setname_np(::pthread_self(), "headgate-worker");
        loop_.run();
        clients_.close_all();
        // A store is destroyed on the thread that used it.
        proxy_.adopt(nullptr);
    }};
}

void Worker::stop() {
    if (!thread_.joinable()) return;
    loop_.post([this] { loop_.stop(); });
    thread_.join();
}

void Worker::follow(WorkerConfig configs) {
    clients_.configure(configs.snapshot->config->settings.timeouts, configs.max);
    tls_ = std::move(configs.tls);
    proxy_.adopt(std::move(configs.snapshot));
}

void Worker::adopt(WorkerConfig configs, std::function<void()> done) {
    loop_.post([this, next = std::move(configs), then = std::move(done)]() mutable {
        follow(std::move(next));
        then();
    });
}

void Worker::drain(std::function<void()> done) {
    loop_.post([this, then = std::move(done)] {
        for (const std::unique_ptr<Door>& door : doors_) door->close();
        clients_.drain(then);
    });
}

void Worker::close_connections() {
    loop_.post([this] { clients_.close_all(); });
}

}  // namespace headgate
