#include <gtest/gtest.h>

#include "app/stopped_clock_gateway.hpp"
#include "support/origin.hpp"

namespace headgate::test {
namespace {

using namespace std::chrono_literals;

// Moves the clock on in steps until every one of `receivers` has its `size` bytes. Returns when each had, in seconds.
std::vector<double> finishing_times(StoppedClockGateway& gateway, const std::vector<Connection*>& receivers,
                                    std::size_t size) {
    std::vector<std::size_t> got(receivers.size());
    std::vector<double> times(receivers.size());
    for (int step = 1; step < 1000 && std::count(got.begin(), got.end(), size) < std::ssize(got); ++step) {
        gateway.advance_and_settle(50ms);
        for (std::size_t i = 0; i < receivers.size(); ++i) {
            if (got[i] < size) times[i] = step * 0.05;
            while (got[i] < size && !receivers[i]->is_silent()) got[i] += receivers[i]->read(1).size();
        }
    }
    return times;
}

struct Bandwidth : testing::Test {
    static constexpr std::size_t size = 10'000;
    Origin origin{[](const Message&) { return reply_text(200, std::string(size, 'x')); }};
};

TEST_F(Bandwidth, OneKeysDownloadsShareItsRateAndAnotherKeyHasItsOwn) {
    StoppedClockGateway gateway{"limits: {name: pace, per: ip, bandwidth: 10KB/second}\nupstream: " + origin.url()};
    Connection first = gateway.connect();
    Connection second = gateway.connect();
    Connection other = gateway.connect("127.0.0.2");
    for (Connection* client : {&first, &second, &other}) {
        client->send(request_text("GET", "/"));
        EXPECT_EQ(client->read_head().status, 200);
    }
    const std::vector<double> times = finishing_times(gateway, {&first, &second, &other}, size);
    EXPECT_NEAR(times[0], 1.9, 0.3);
    EXPECT_NEAR(times[1], 1.9, 0.3);
    EXPECT_NEAR(times[2], 0.9, 0.2);
}

TEST_F(Bandwidth, AnUploadIsPacedAndTheWaitIsNoStall) {
    Listener listener;
    StoppedClockGateway gateway{
        "limits: {name: pace, per: ip, bandwidth: 10KB/second, direction: upload}\n"
        "timeouts: {stall: 80ms}\nupstream: " +
        listener.url()};
    Connection client = gateway.connect();
    client.send(request_text("PUT", "/", {}, std::string(size, 'x')));
    Connection upstream = listener.accept();
    EXPECT_TRUE(upstream.read_head().complete);
    EXPECT_NEAR(finishing_times(gateway, {&upstream}, size)[0], 0.9, 0.2);
    upstream.send(reply_text(200, std::string(size, 'x')));
    EXPECT_EQ(client.read_message().body.size(), size);
}

}  // namespace
}  // namespace headgate::test
