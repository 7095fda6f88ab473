#include <gtest/gtest.h>

#include <random>

#include "identity/client_address.hpp"

namespace headgate {
namespace {

std::string client_behind(const std::vector<std::string>& lines, const std::string& header = "X-Forwarded-For",
                          const std::string& peer = "10.0.0.1") {
    const AddressPolicy policy{NetworkMap{{*Cidr::parse("10.0.0.0/8"), *Cidr::parse("fd00::/8")}}, header};
    Fields fields;
    for (const std::string& line : lines) fields.add(header, line);
    return policy.client_of(fields, *IpAddress::parse(peer)).address.to_string();
}

TEST(ClientAddress, IsTheRightmostThatIsNoProxy) {
    EXPECT_EQ(client_behind({"198.51.100.1, 203.0.113.7"}), "203.0.113.7");
    EXPECT_EQ(client_behind({"198.51.100.1", "203.0.113.7,10.0.0.2 , ,", "fd00::1"}), "203.0.113.7");
    EXPECT_EQ(client_behind({"10.0.0.3, 10.0.0.2"}), "10.0.0.3");
    EXPECT_EQ(client_behind({}), "10.0.0.1");
}

TEST(ClientAddress, AnUntrustedPeersHeaderIsIgnored) {
    EXPECT_EQ(client_behind({"203.0.113.7"}, "X-Forwarded-For", "192.0.2.1"), "192.0.2.1");
}

TEST(ClientAddress, PortsBracketsAndZonesDoNotMatter) {
    EXPECT_EQ(client_behind({"203.0.113.7:5001"}), "203.0.113.7");
    EXPECT_EQ(client_behind({"::ffff:203.0.113.7"}, "X-Real-IP"), "203.0.113.7");
    for (const char* entry : {"2001:db8::1", "[2001:db8::1]", "[2001:DB8::1]:443", "2001:db8::1%eth0"}) {
        EXPECT_EQ(client_behind({entry}), "2001:db8::1");
    }
}

TEST(ClientAddress, NothingLeftOfAnUnreadableEntryIsBelieved) {
    EXPECT_EQ(client_behind({"198.51.100.1, unknown, 10.0.0.2"}), "10.0.0.2");
    EXPECT_EQ(client_behind({"198.51.100.1, ["}), "10.0.0.1");
}

TEST(ClientAddress, ReadsTheStandardField) {
    EXPECT_EQ(client_behind({R"(for=198.51.100.1, For="[2001:db8::1]:4711";host="a,b";proto=https)"}, "Forwarded"),
              "2001:db8::1");
    EXPECT_EQ(client_behind({R"(for="198.51.100.1, for=203.0.113.7;by=10.0.0.1)"}, "Forwarded"), "203.0.113.7");
    EXPECT_EQ(client_behind({"for=198.51.100.1, for=_hidden"}, "Forwarded"), "10.0.0.1");
}

TEST(ClientAddress, APortMayFollowAnAddressWithoutBrackets) {
    const std::string viewer = "CloudFront-Viewer-Address";
    EXPECT_EQ(client_behind({"2001:db8:1:1:a:b:c:d:46532"}, viewer), "2001:db8:1:1:a:b:c:d");
    EXPECT_EQ(client_behind({"2001:db8::a:b:c:d:4653"}, viewer), "2001:db8::a:b:c:d");
    EXPECT_EQ(client_behind({"198.51.100.10:46532"}, viewer), "198.51.100.10");
    EXPECT_EQ(client_behind({"2001:db8:1:1:a:b:c:d:443"}), "2001:db8:1:1:a:b:c:d");
    EXPECT_EQ(client_behind({"::ffff:203.0.113.7:50000"}), "203.0.113.7");
    EXPECT_EQ(client_behind({"2001:db8::443"}), "2001:db8::443");
    EXPECT_EQ(client_behind({"for=203.0.113.7;proto=https"}, "X-Original-Forwarded"), "203.0.113.7");
}

TEST(ClientAddress, ATranslatedClientIsItsIpv4Address) {
    for (const char* entry :
         {"64:ff9b::203.0.113.7", "64:ff9b:1:5::cb00:7107", "::ffff:0:cb00:7107", "::203.0.113.7"}) {
        EXPECT_EQ(client_behind({entry}), "203.0.113.7");
        EXPECT_EQ(client_behind({}, "X-Forwarded-For", entry), "203.0.113.7");
    }
    EXPECT_EQ(client_behind({"203.0.113.7, 64:ff9b::10.0.0.2"}), "203.0.113.7");
    EXPECT_EQ(client_behind({"::1"}), "::1");
}

TEST(ClientAddress, ATunnelCountsAsItsIpv4End) {
    for (const char* address : {"2001:0:4136:e378:8000:63bf:3fff:fdd2", "2002:c000:22d:1::1", "2002:c000:22d:2::1"}) {
        std::string client;
        AddressPolicy{}.append_client(client, *IpAddress::parse(address));
        EXPECT_EQ(client, "192.0.2.45");
    }
}

TEST(NetworkMap, AgreesWithAPlainSearchForTheLongestPrefix) {
    std::mt19937 random{3};
    const auto any_address = [&random] {
        IpAddress::Bytes bytes;
        bytes.fill(random() % 2 == 0 ? 0xFF : 0);
        bytes.front() = static_cast<std::uint8_t>(random() % 4 * 0x55);
        bytes.back() = static_cast<std::uint8_t>(random() % 4 * 0x55);
        return IpAddress{bytes};
    };
    for (int round = 0; round < 200; ++round) {
        std::vector<NetworkMap::Entry> entries;
        for (int i = 0; i < 6; ++i) {
            const unsigned bits = random() % 2 == 0 ? random() % 10 : 128 - random() % 10;
            entries.emplace_back(Cidr{any_address().masked(bits), bits}, bits);
        }
        const NetworkMap map{entries};
        for (int i = 0; i < 50; ++i) {
            const IpAddress address = any_address();
            std::optional<std::size_t> longest;
            for (const auto& [network, bits] : entries) {
                if (network.contains(address)) longest = std::max(longest.value_or(0), bits);
            }
            ASSERT_EQ(map.find(address), longest) << address.to_string();
        }
    }
}

}  // namespace
}  // namespace headgate
