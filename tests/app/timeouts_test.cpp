#include "app/stopped_clock_gateway.hpp"
#include "support/origin.hpp"

namespace headgate::test {
namespace {

using namespace std::chrono_literals;

struct DefaultTimeouts : testing::Test {
    Connection begin(const std::string& request) {
        client.send(request);
        Connection upstream = listener.accept();
        EXPECT_TRUE(upstream.read_head().complete);
        return upstream;
    }
    // Nothing happens to `connection` until the last millisecond of `timeout`, which then passes too.
    void expect_silence_for(Duration timeout, const Connection& connection) {
        gateway.advance_and_settle(timeout - 1ms);
        EXPECT_TRUE(connection.is_silent());
        gateway.advance(1ms);
    }

    Listener listener;
    StoppedClockGateway gateway{
        "clients: {trusted_proxies: 127.0.0.9}\nlimits: [{name: one, per: global, concurrent: 1}]\n"
        "servers: [{name: api, match: {path: /}, upstream: '" +
        listener.url() + "'}]"};
    Connection client = gateway.connect();
};

TEST_F(DefaultTimeouts, ASilentConnectionIsClosedAfterTheHeaderTimeout) {
    expect_silence_for(10s, client);
    EXPECT_TRUE(client.awaits_close());
}

TEST_F(DefaultTimeouts, DrippingAHeadDoesNotPutItsTimeoutOff) {
    EXPECT_EQ(client.get("/nowhere").status, 404);
    gateway.advance(70s);
    client.send("GET / HTTP/1.1\r\n");
    gateway.advance_and_settle(6s);
    client.send("Host: a\r\n");
    expect_silence_for(4s, client);
    EXPECT_EQ(client.read_message().status, 408);
}

TEST_F(DefaultTimeouts, ATrustedProxyMayIdleLongerThanOthers) {
    Connection proxy = gateway.connect("127.0.0.9");
    proxy.get("/nowhere");
    client.get("/nowhere");
    expect_silence_for(75s, client);
    EXPECT_TRUE(client.awaits_close());
    expect_silence_for(620s - 75s, proxy);
    EXPECT_TRUE(proxy.awaits_close());
}

TEST_F(DefaultTimeouts, AnUpstreamTooSlowWithItsHeadIs504) {
    Connection upstream = begin(request_text("GET", "/"));
    gateway.advance(30s);
    upstream.send("HTTP/1.1 200 OK\r\n");
    expect_silence_for(30s, client);
    EXPECT_EQ(client.read_message().status, 504);
    EXPECT_TRUE(upstream.awaits_close());
}

TEST_F(DefaultTimeouts, AnUploadMayBeSlowButMayNotStall) {
    Connection upstream = begin("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n");
    for (int i = 0; i < 3; ++i) {
        gateway.advance_and_settle(59s);
        client.send("x");
        EXPECT_EQ(upstream.read(1), "x");
    }
    expect_silence_for(60s, client);
    EXPECT_EQ(client.read_message().status, 408);
}

TEST_F(DefaultTimeouts, AReplyThatStallsIsCut) {
    Connection upstream = begin(request_text("GET", "/"));
    upstream.send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    Message reply = client.read_head();
    expect_silence_for(60s, client);
    client.read_body(reply);
    EXPECT_FALSE(reply.complete);
}

TEST_F(DefaultTimeouts, AClientThatNeverReadsIsClosedAndItsSlotFreed) {
    Connection upstream = begin(request_text("GET", "/"));
    upstream.send_until_blocked(reply_text(200, std::string(std::size_t{100} << 20, 'x')));
    EXPECT_EQ(gateway.connect().get("/").status, 429);
    gateway.advance_and_settle(60s);
    EXPECT_TRUE(upstream.awaits_close());
    EXPECT_FALSE(client.read_message().complete);
    client = gateway.connect();
    begin(request_text("GET", "/"));
}

TEST_F(DefaultTimeouts, AWebSocketMayIdleForAnHour) {
    Connection upstream = begin(request_text("GET", "/", {"Connection: upgrade", "Upgrade: websocket"}));
    upstream.send("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n");
    EXPECT_EQ(client.read_head().status, 101);
    expect_silence_for(1h, client);
    EXPECT_TRUE(client.awaits_close());
}

TEST(OwnTimeouts, AnUpstreamThatNeverAcceptsIs504AfterItsServersConnectTimeout) {
    // With its queue full, the kernel ignores further attempts to connect.
    Listener full{"127.0.0.1", 0, 0};
    const Connection filler{full.port()};
    StoppedClockGateway gateway{"servers: [{name: api, timeouts: {connect: 2s}, upstream: '" + full.url() + "'}]"};
    Connection client = gateway.connect();
    client.send(request_text("GET", "/"));
    gateway.advance_and_settle(1999ms);
    EXPECT_TRUE(client.is_silent());
    gateway.advance(1ms);
    EXPECT_EQ(client.read_message().status, 504);
}

TEST(OwnTimeouts, AtTheMaximumAStallingClientMakesRoomButOneThatWaitsForItsReplyDoesNot) {
    Listener listener;
    StoppedClockGateway gateway{"max: {connections: 2}\nupstream: " + listener.url()};
    Connection waiting = gateway.connect();
    waiting.send(request_text("GET", "/"));
    Connection upstream = listener.accept();
    upstream.read_message();
    Connection stalling = gateway.connect();
    stalling.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n");
    Connection stalled_upstream = listener.accept();
    EXPECT_TRUE(stalled_upstream.read_head().complete);
    EXPECT_TRUE(gateway.connect().awaits_close());
    gateway.advance_and_settle(2s);
    EXPECT_EQ(gateway.connect().request("CONNECT", "a:1").status, 501);
    EXPECT_TRUE(stalling.awaits_close());
    upstream.send(reply_text(200));
    EXPECT_EQ(waiting.read_message().status, 200);
}

TEST(Pacing, ALeakyBucketSendsThreeOnEvenlyAndTwoOverflow) {
    Origin origin;
    StoppedClockGateway gateway{"limits: [{name: drip, per: ip, rate: 3/3s, algorithm: leaky_bucket}]\nupstream: " +
                                origin.url()};
    std::vector<Connection> clients;
    for (int i = 0; i < 5; ++i) {
        clients.emplace_back(gateway.connect()).send(request_text("GET", "/"));
        gateway.advance({});
    }
    for (const int overflowing : {3, 4}) EXPECT_EQ(clients[overflowing].read_message().status, 429);
    EXPECT_EQ(clients[0].read_message().status, 200);
    for (const std::size_t next : {1, 2}) {
        gateway.advance_and_settle(999ms);
        EXPECT_EQ(origin.request_count(), next);
        gateway.advance(1ms);
        EXPECT_EQ(clients[next].read_message().status, 200);
    }
}

TEST(Pacing, OneThatLeavesTheQueueIsNeverSentAndGetsItsChargesBack) {
    Origin origin;
    StoppedClockGateway gateway{
        "limits: [{name: drip, per: server, rate: 3/3s, algorithm: leaky_bucket}, "
        "{name: quota, per: ip, rate: 9/day}]\nupstream: " +
        origin.url()};
    EXPECT_EQ(gateway.connect().get("/").field("X-RateLimit-Remaining"), "8");
    {
        Connection impatient = gateway.connect();
        impatient.send(request_text("GET", "/left"));
        gateway.advance({});
    }
    gateway.advance_and_settle(5s);
    EXPECT_EQ(gateway.connect().get("/").field("X-RateLimit-Remaining"), "7");
    EXPECT_EQ(origin.request_count(), 2);
}

TEST(Pacing, RetryAfterIsRoundedUpAndTrue) {
    Origin origin;
    StoppedClockGateway gateway{"limits: [{name: one, per: ip, rate: 1/2106ms}]\nupstream: " + origin.url()};
    Connection client = gateway.connect();
    client.get("/");
    EXPECT_EQ(client.get("/").field("Retry-After"), "3");
    gateway.advance(2s);
    EXPECT_EQ(client.get("/").field("Retry-After"), "1");
    gateway.advance(1s);
    EXPECT_EQ(client.get("/").status, 200);
}

TEST(Stopping, ALameDuckIsNotReadyButServesAndTheDrainHasAnEnd) {
    Listener listener;
    StoppedClockGateway gateway{"admin: 127.0.0.1:0\ntimeouts: {lame_duck: 5s, drain: 20s}\nupstream: " +
                                listener.url()};
    gateway.stop();
    EXPECT_TRUE(eventually([&] { return Connection{gateway.admin_port()}.get("/readyz").status == 503; }));
    gateway.advance_and_settle(4s);
    Connection client = gateway.connect();
    client.send(request_text("GET", "/"));
    Connection upstream = listener.accept();
    gateway.advance(1s);
    EXPECT_TRUE(eventually([&] { return !is_listening(gateway.port()); }));
    gateway.advance_and_settle(19s);
    EXPECT_TRUE(client.is_silent());
    gateway.advance(1s);
    EXPECT_TRUE(client.awaits_close());
    EXPECT_TRUE(eventually([&] { return gateway.has_stopped(); }));
}

}  // namespace
}  // namespace headgate::test
