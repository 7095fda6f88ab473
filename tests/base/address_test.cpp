#include "base/address.hpp"

#include <gtest/gtest.h>

namespace headgate {
namespace {

IpAddress ip(std::string_view text) {
    return IpAddress::parse(text).value();
}

TEST(IpAddress, AMappedAddressIsItsIpv4Address) {
    EXPECT_EQ(ip("::ffff:192.0.2.1"), ip("192.0.2.1"));
    EXPECT_EQ(ip("::ffff:192.0.2.1").to_string(), "192.0.2.1");
    EXPECT_EQ(ip("2001:DB8:0::1").to_string(), "2001:db8::1");
}

TEST(IpAddress, OnlyABareAddressParses) {
    for (const char* text : {"", "192.0.2", "192.0.2.256", "192.0.2.1:80", "[::1]", "example.com"}) {
        EXPECT_FALSE(IpAddress::parse(text)) << text;
    }
}

TEST(IpAddress, KnowsPrivateRanges) {
    for (const char* text : {"10.1.2.3", "172.31.0.1", "192.168.0.1", "127.0.0.1", "::1", "fd00::1"}) {
        EXPECT_TRUE(ip(text).is_private()) << text;
    }
    for (const char* text : {"172.32.0.1", "192.0.2.1", "2001:db8::1"}) EXPECT_FALSE(ip(text).is_private()) << text;
}

TEST(Cidr, HoldsTheAddressesUnderItsPrefix) {
    const Cidr network = Cidr::parse("192.0.2.130/25").value();
    EXPECT_EQ(network.to_string(), "192.0.2.128/25");
    EXPECT_TRUE(network.contains(ip("192.0.2.255")));
    EXPECT_FALSE(network.contains(ip("192.0.2.127")));
    EXPECT_FALSE(Cidr::parse("0.0.0.0/0")->contains(ip("2001:db8::1")));
    EXPECT_FALSE(Cidr::parse("192.0.2.0/33"));
    EXPECT_FALSE(Cidr::parse("192.0.2.0/"));
}

TEST(HostPort, ReadsNamesAndBracketedAddresses) {
    EXPECT_EQ(HostPort::parse("api.internal:81"), (HostPort{"api.internal", 81}));
    EXPECT_EQ(HostPort::parse("[::1]", 80), (HostPort{"::1", 80}));
    EXPECT_EQ((HostPort{"::1", 80}).to_string(), "[::1]:80");
    for (const char* text : {"api", "api:", "api:65536", "::1:80", "[::1]80", "a b:80"}) {
        EXPECT_FALSE(HostPort::parse(text)) << text;
    }
}

}  // namespace
}  // namespace headgate
