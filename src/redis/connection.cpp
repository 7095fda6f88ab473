#include "redis/connection.hpp"

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <deque>

#include "base/text.hpp"

namespace headgate {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// For a connection that no command waits for.
constexpr Duration longest_redis_connect = std::chrono::seconds{5};
constexpr std::size_t largest_redis_reply = 64 << 20;

class AsioRedisConnection final : public RedisConnection, public std::enable_shared_from_this<AsioRedisConnection> {
public:
    AsioRedisConnection(asio::io_context& io, RedisEndpoint endpoint)
        : endpoint_{std::move(endpoint)}, resolver_{io}, socket_{io}, timer_{io} {}

    void start() {
        log_in();
        const HostPort& address = endpoint_.node.address;
        error_code not_numeric;
        const asio::ip::address numeric = asio::ip::make_address(address.host, not_numeric);
        if (!not_numeric) return connect({{numeric, address.port}});
        resolver_.async_resolve(address.host, std::to_string(address.port),
                                [this, self = shared_from_this()](error_code error, const auto& found) {
                                    if (proceeds(error, "cannot resolve its name"))
                                        connect({found.begin(), found.end()});
                                });
    }

    bool is_closed() const override { return closed_; }

    void send(std::string_view command, Duration timeout, OnReply on_reply) override {
        (logged_in_ ? outgoing_ : held_back_) += command;
        expect(timeout, std::move(on_reply));
        write();
    }

    void listen(OnReply on_message) override { on_message_ = std::move(on_message); }

    void close_when_idle() override {
        close_when_idle_ = true;
        if (awaited_.empty()) abandon();
    }

    void abandon() override {
        closed_ = true;
        awaited_.clear();
        error_code ignored;
        socket_.close(ignored);
        resolver_.cancel();
        timer_.cancel();
    }

private:
    using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

    struct Awaited {
        SteadyTime deadline;
        OnReply on_reply;
    };

    // Nothing else is sent until these are answered, or it might run as another user or in another database.
    void log_in() {
        const RedisNode& node = endpoint_.node;
        const auto step = [this](const std::string& command, const char* failure, bool is_last) {
            outgoing_ += command;
            expect(longest_redis_connect, [this, failure, is_last](const RedisReply& reply) {
                // Only the code is shown, since an error may quote the command.
                std::string_view error = reply.text();
                if (reply.is_error("")) return fail(fmt::format("{} ({})", failure, take_until(error, ' ')));
                if (!is_last || reply.is_missing()) return;
                logged_in_ = true;
                outgoing_ += std::exchange(held_back_, {});
                write();
            });
        };
        const char* const refused = "it refused the user or password";
        if (!node.user.empty()) {
            step(redis_command({"AUTH", node.user, node.password}), refused, node.database == 0);
        } else if (!node.password.empty()) {
            step(redis_command({"AUTH", node.password}), refused, node.database == 0);
        }
        if (node.database != 0) {
            step(redis_command({"SELECT", std::to_string(node.database)}), "it refused the database number", true);
        }
        logged_in_ = awaited_.empty();
    }

    void connect(const std::vector<asio::ip::tcp::endpoint>& addresses) {
        asio::async_connect(socket_, addresses, [this, self = shared_from_this()](error_code error, const auto&) {
            if (!proceeds(error, "cannot connect")) return;
            socket_.set_option(asio::ip::tcp::no_delay{true}, error);
            socket_.set_option(asio::socket_base::keep_alive{true}, error);
            endpoint_.tls != nullptr ? secure() : on_connected();
        });
    }

    void secure() {
        const std::string& host = endpoint_.node.address.host;
        tls_.emplace(socket_, *endpoint_.tls);
        const std::string& name = IpAddress::parse(host) ? endpoint_.known_as : host;
        if (!name.empty() && !IpAddress::parse(name)) SSL_set_tlsext_host_name(tls_->native_handle(), name.c_str());
        tls_->set_verify_callback([this](bool trusted, asio::ssl::verify_context& chain) {
            const auto bears = [&](const std::string& wanted) {
                return !wanted.empty() && asio::ssl::host_name_verification{wanted}(trusted, chain);
            };
            return bears(endpoint_.node.address.host) || bears(endpoint_.known_as);
        });
        tls_->async_handshake(asio::ssl::stream_base::client, [this, self = shared_from_this()](error_code error) {
            if (proceeds(error, "TLS failed")) on_connected();
        });
    }

    void on_connected() {
        connected_ = true;
        read();
        write();
    }

    void write() {
        if (!connected_ || outgoing_.empty() || !leaving_.empty()) return;
        leaving_.swap(outgoing_);
        auto on_written = [this, self = shared_from_this()](error_code error, std::size_t /*count*/) {
            leaving_.clear();
            if (proceeds(error, "the connection was lost")) write();
        };
        if (tls_) return asio::async_write(*tls_, asio::buffer(leaving_), std::move(on_written));
        asio::async_write(socket_, asio::buffer(leaving_), std::move(on_written));
    }

    void read() {
        auto on_read = [this, self = shared_from_this()](error_code error, std::size_t count) {
            if (proceeds(error, "the connection was lost")) take_replies(count);
            if (close_when_idle_ && awaited_.empty()) abandon();
            if (!closed_) read();
        };
        if (tls_) return tls_->async_read_some(asio::buffer(incoming_), std::move(on_read));
        socket_.async_read_some(asio::buffer(incoming_), std::move(on_read));
    }

    void take_replies(std::size_t count) {
        if ((unanswered_bytes_ += count) > largest_redis_reply) return fail("its reply is over 64 MiB");
        redisReaderFeed(reader_.get(), incoming_.data(), count);
        while (!closed_) {
            void* parsed = nullptr;
            if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK)
                return fail("it does not speak Redis's protocol");
            if (parsed == nullptr) return;
            const std::unique_ptr<void, decltype(&freeReplyObject)> owner{parsed, freeReplyObject};
            const RedisReply reply{static_cast<const redisReply*>(parsed)};
            unanswered_bytes_ = 0;
            if (on_message_ && reply[0].text() == "pmessage") {
                on_message_(reply);
                continue;
            }
            if (awaited_.empty()) return fail("it sent a reply to no command");
            const OnReply on_reply = std::move(awaited_.front().on_reply);
            awaited_.pop_front();
            on_reply(reply);
        }
    }

    void expect(Duration timeout, OnReply on_reply) {
        const SteadyTime deadline = std::chrono::steady_clock::now() + timeout;
        awaited_.push_back({deadline, std::move(on_reply)});
        if (deadline < timer_due_) watch_until(deadline);
    }

    // The timer is not moved as replies come; when it fires, it looks at what is still awaited.
    void watch_until(SteadyTime due) {
        timer_due_ = due;
        timer_.expires_at(due);
        timer_.async_wait([this, self = shared_from_this()](error_code error) {
            if (error || closed_) return;
            timer_due_ = SteadyTime::max();
            if (!awaited_.empty()) check_deadlines();
        });
    }

    void check_deadlines() {
        SteadyTime earliest = SteadyTime::max();
        for (const Awaited& each : awaited_) earliest = std::min(earliest, each.deadline);
        const SteadyTime now = std::chrono::steady_clock::now();
        if (earliest > now) return watch_until(earliest);
        // A reply that this thread was too busy to read is not Redis's fault.
        error_code ignored;
        if (connected_ && socket_.available(ignored) > 0) return watch_until(now + std::chrono::milliseconds{1});
        fail(connected_ ? "it did not answer in time" : "it did not accept the connection in time");
    }

    bool proceeds(error_code error, std::string_view failure) {
        if (error && !closed_) fail(fmt::format("{}: {}", failure, error.message()));
        return !closed_;
    }

    void fail(const std::string& reason) {
        const std::deque<Awaited> unanswered = std::exchange(awaited_, {});
        abandon();
        for (const Awaited& each : unanswered) each.on_reply(RedisReply::missing(reason));
    }

    RedisEndpoint endpoint_;
    asio::ip::tcp::resolver resolver_;
    Socket socket_;
    std::optional<asio::ssl::stream<Socket&>> tls_;
    asio::steady_timer timer_;
    SteadyTime timer_due_ = SteadyTime::max();

    std::unique_ptr<redisReader, decltype(&redisReaderFree)> reader_{redisReaderCreate(), redisReaderFree};
    std::array<char, 16384> incoming_;
    std::size_t unanswered_bytes_ = 0;
    std::string held_back_;
    std::string outgoing_;
    std::string leaving_;
    std::deque<Awaited> awaited_;
    OnReply on_message_;

    bool connected_ = false;
    bool logged_in_ = false;
    bool close_when_idle_ = false;
    bool closed_ = false;
};

}  // namespace

std::shared_ptr<asio::ssl::context> make_redis_tls(const RedisSettings& settings) {
    auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_client);
    SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
    context->set_verify_mode(asio::ssl::verify_peer);
    if (settings.authorities.empty()) {
        context->set_default_verify_paths();
    } else {
        context->add_certificate_authority(asio::buffer(settings.authorities));
    }
    if (!settings.certificate.empty()) {
        context->use_certificate_chain(asio::buffer(settings.certificate));
        context->use_private_key(asio::buffer(settings.private_key), asio::ssl::context::pem);
    }
    return context;
}

std::shared_ptr<RedisConnection> RedisConnection::open(asio::io_context& io, RedisEndpoint endpoint) {
    auto connection = std::make_shared<AsioRedisConnection>(io, std::move(endpoint));
    connection->start();
    return connection;
}

}  // namespace headgate
