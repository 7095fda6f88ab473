#include <gmock/gmock.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "app/stopped_clock_gateway.hpp"
#include "support/origin.hpp"

namespace {

// On this thread, the system call with this number in the order fails.
thread_local int calls_until_failure = 0;
thread_local bool lacks_ipv6 = false;

template <class Call>
auto unless_it_fails(int error, Call call) -> decltype(call()) {
    if (calls_until_failure == 0 || --calls_until_failure > 0) return call();
    errno = error;
    return -1;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses): for --wrap.
#define FAILS_WITH(error, result, name, parameters, arguments)                  \
    extern "C" result __real_##name parameters;                                 \
    extern "C" result __wrap_##name parameters {                                \
        return unless_it_fails(error, [&] { return __real_##name arguments; }); \
    }

FAILS_WITH(ENOBUFS, int, accept4, (int fd, sockaddr* peer, socklen_t* size, int flags), (fd, peer, size, flags))
FAILS_WITH(EADDRNOTAVAIL, int, connect, (int fd, const sockaddr* peer, socklen_t size), (fd, peer, size))
FAILS_WITH(ENOSPC, int, epoll_ctl, (int set, int action, int fd, epoll_event* event), (set, action, fd, event))
FAILS_WITH(ENOBUFS, int, getsockopt, (int fd, int level, int id, void* to, socklen_t* size), (fd, level, id, to, size))
FAILS_WITH(ENOBUFS, int, setsockopt, (int fd, int level, int id, const void* to, socklen_t size),
           (fd, level, id, to, size))
FAILS_WITH(ENFILE, int, pipe2, (int* ends, int flags), (ends, flags))
FAILS_WITH(ENOTCONN, int, shutdown, (int fd, int how), (fd, how))
FAILS_WITH(ENOMEM, ssize_t, splice, (int in, loff_t* a, int out, loff_t* b, size_t size, unsigned flags),
           (in, a, out, b, size, flags))
// Sockets read and write through it.
FAILS_WITH(ENOMEM, long, syscall, (long number, long a, long b, long c, long d, long e, long f),
           (number, a, b, c, d, e, f))

extern "C" int __real_socket(int family, int type, int protocol);
extern "C" int __wrap_socket(int family, int type, int protocol) {
    if (!lacks_ipv6 || family != AF_INET6)
        return unless_it_fails(EMFILE, [&] { return __real_socket(family, type, protocol); });
    errno = EAFNOSUPPORT;
    return -1;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses)

namespace headgate::test {
namespace {

using namespace std::chrono_literals;

// The reply is long enough to be spliced, and the upstream closes, so that every request connects anew.
TEST(FailingCalls, WhicheverFailsTheReplyIsWholeOrPlainlyNotAndTheSlotIsFreed) {
    const std::string body(100'000, 'x');
    const Origin origin{[&body](const Message&) { return reply_text(200, body, {"Connection: close"}); }};
    bool has_failed = true;
    int call = 0;
    while (has_failed) {
        SCOPED_TRACE(++call);
        StoppedClockGateway gateway{"limits: {name: one, per: ip, concurrent: 1}\nupstream: " + origin.url()};
        gateway.on_worker([call] { calls_until_failure = call; });
        Connection client = gateway.connect();
        client.send(request_text("POST", "/", {"Connection: close"}, "body"));
        // A failed accept is tried again after a pause.
        ASSERT_TRUE(eventually([&] {
            gateway.skip(10ms);
            return !client.is_silent();
        }));
        const Message reply = client.read_message();
        EXPECT_THAT(reply.status, testing::AnyOf(0, 200, 502, 503));
        EXPECT_EQ(reply.status == 200 && reply.complete, reply.body == body);
        client.close();
        gateway.on_worker([&has_failed] { has_failed = std::exchange(calls_until_failure, 0) == 0; });
        gateway.skip(1s);
        EXPECT_TRUE(eventually([&] { return gateway.connect().get("/").body == body; }));
    }
    EXPECT_GT(call, 10);
}

TEST(FailingCalls, WithoutIpv6AnIpv6UpstreamIsPassedOver) {
    const Origin origin;
    for (const auto& [more, status] : {std::pair{std::string{}, 502U}, {", '" + origin.url() + "'", 200U}}) {
        StoppedClockGateway gateway{"upstream: ['http://[::1]:" + std::to_string(origin.port()) + "'" + more + "]"};
        gateway.on_worker([] { lacks_ipv6 = true; });
        for (int i = 0; i < 4; ++i) EXPECT_EQ(gateway.connect().get("/").status, status);
    }
}

}  // namespace
}  // namespace headgate::test
