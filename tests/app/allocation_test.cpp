#include <gtest/gtest.h>

#include "app/stopped_clock_gateway.hpp"
#include "support/origin.hpp"

namespace {
thread_local std::size_t allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap sets these names.
extern "C" {
void* __real__Znwm(std::size_t size);
void* __real__Znam(std::size_t size);
void* __real_malloc(std::size_t size);
void* __real_aligned_alloc(std::size_t alignment, std::size_t size);

void* __wrap__Znwm(std::size_t size) {
    ++allocations;
    return __real__Znwm(size);
}
void* __wrap__Znam(std::size_t size) {
    ++allocations;
    return __real__Znam(size);
}
void* __wrap_malloc(std::size_t size) {
    ++allocations;
    return __real_malloc(size);
}
void* __wrap_aligned_alloc(std::size_t alignment, std::size_t size) {
    ++allocations;
    return __real_aligned_alloc(alignment, size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace headgate::test {
namespace {

std::size_t allocations_so_far(StoppedClockGateway& gateway) {
    std::size_t count = 0;
    gateway.on_worker([&count] { count = allocations; });
    return count;
}

// Asio's cache of handlers may miss now and then, so this holds them to less than one in fifty requests.
void expect_no_allocation(const std::string& rules, unsigned status) {
    const Origin origin;
    StoppedClockGateway gateway{rules + "\nupstream: " + origin.url()};
    Connection client = gateway.connect();
    const auto send = [&](int count) {
        for (int i = 0; i < count; ++i) ASSERT_EQ(client.get("/items?page=2", {"X-API-Key: ada"}).status, status);
    };
    const std::size_t at_the_start = allocations_so_far(gateway);
    send(50);
    const std::size_t warm = allocations_so_far(gateway);
    EXPECT_GT(warm, at_the_start);
    send(500);
    EXPECT_LT(allocations_so_far(gateway) - warm, 10);
}

TEST(Allocation, NoneForAForwardedRequest) {
    expect_no_allocation("limits: {name: a, per: ip, rate: 1M/minute}", 200);
}

TEST(Allocation, NoneForARefusedRequest) {
    expect_no_allocation("limits: {name: a, per: ip, rate: 0/minute}", 429);
}

TEST(Allocation, NoneWithUsersHeadersAndMetrics) {
    expect_no_allocation(R"(
admin: 127.0.0.1:0
clients: {user: "header:X-API-Key"}
request_headers: {set: {X-User: "{user}"}, remove: X-API-Key}
limits: [{name: a, per: user, rate: 1M/minute}, {name: b, per: global, rate: 1M/second, algorithm: token_bucket}])",
                         200);
}

}  // namespace
}  // namespace headgate::test
