#include "net/proxy_header.hpp"

#include <gtest/gtest.h>

namespace headgate {
namespace {

using namespace std::string_literals;

const std::string version_2 = "\r\n\r\n\0\r\nQUIT\n"s;

TEST(ProxyHeader, BothVersionsNameTheClientOnceTheyAreWhole) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"PROXY TCP4 192.0.2.1 192.0.2.2 5000 80\r\n", "192.0.2.1"},
        {"PROXY TCP6 2001:db8::1 ::1 5000 80\r\n", "2001:db8::1"},
        {"PROXY UNKNOWN\r\n", ""},
        {version_2 + "\x21\x11\0\x10\xc0\0\2\1\xc0\0\2\2\x13\x88\0\x50\4\0\1x"s, "192.0.2.1"},
        {version_2 + "\x21\x21\0\x24\x20\x01\x0d\xb8"s + std::string(32, '\0'), "2001:db8::"},
        {version_2 + "\x20\0\0\0"s, ""}};
    for (const auto& [text, client] : cases) {
        for (std::size_t size = 0; size < text.size(); ++size) {
            ASSERT_EQ(parse_proxy_header(text.substr(0, size)).status, ProxyHeader::Status::incomplete)
                << client << size;
        }
        const ProxyHeader header = parse_proxy_header(text + "GET / HTTP/1.1\r\n");
        EXPECT_EQ(header.status, ProxyHeader::Status::complete);
        EXPECT_EQ(header.size, text.size());
        EXPECT_EQ(header.client, IpAddress::parse(client));
    }
}

TEST(ProxyHeader, AnythingElseIsMalformed) {
    for (const std::string& text :
         {"GET / HTTP/1.1\r\n"s, "PROXY \r\n"s, "PROXY TCP4 ::1 ::1 1 1\r\n"s,
          "PROXY TCP4 192.0.2.1 192.0.2.2 65536 80\r\n"s, "PROXY TCP4 192.0.2.1 192.0.2.2 1 80 more\r\n"s,
          "PROXY " + std::string(107, 'x'), version_2 + "\x31\x11\0\0"s, version_2 + "\x21\x11\0\1x"s,
          version_2 + "\x21\x11\xff\xff"s}) {
        EXPECT_EQ(parse_proxy_header(text).status, ProxyHeader::Status::malformed) << text;
    }
}

}  // namespace
}  // namespace headgate
