#include "http1/server.hpp"

#include "net/connection_set.hpp"

namespace headgate {
namespace {

// All that an idle HTTP/1 connection keeps.
class Http1Protocol final : public Protocol {
public:
    Http1Protocol(ClientConnection& connection, Service& service, ObjectPool<Http1Session>& sessions)
        : connection_{connection}, service_{service}, sessions_{sessions} {}
    ~Http1Protocol() override {
        if (session_) session_->detach();
    }

    void read_ahead() override {
        if (!session_) begin_session();
    }

    void on_ready() override {
        if (!session_ && connection_.socket().may_read()) begin_session();
        if (session_) session_->on_ready();
    }

    void on_deadline() override {
        if (session_) return session_->on_deadline();
        connection_.close();
    }

    void on_drain() override {
        if (!session_) connection_.set_idle_timeout();
    }

    [[nodiscard]] bool awaits_client() const override { return session_ && session_->awaits_client(); }

private:
    void begin_session() {
        session_ = sessions_.take(connection_.set().loop().buffers(), sessions_);
        session_->attach(connection_, service_, session_, std::exchange(is_new_, false));
    }

    ClientConnection& connection_;
    Service& service_;
    ObjectPool<Http1Session>& sessions_;
    std::unique_ptr<Http1Session> session_;
    bool is_new_ = true;
};

}  // namespace

void Http1Server::serve(ClientConnection& connection, Service& service) {
    connection.speak(std::make_unique<Http1Protocol>(connection, service, sessions_));
}

}  // namespace headgate
