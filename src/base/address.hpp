#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headgate {

// An IPv4 or IPv6 address. IPv4 is held in its mapped form, so both spellings are one value.
class IpAddress {
public:
    using Bytes = std::array<std::uint8_t, 16>;
    // Room for the longest address as text.
    using Text = std::array<char, 46>;

    IpAddress() = default;
    explicit IpAddress(const Bytes& bytes) : bytes_{bytes} {}
    [[nodiscard]] static IpAddress from_v4(std::array<std::uint8_t, 4> octets);
    // A bare address: no port, brackets or zone.
    [[nodiscard]] static std::optional<IpAddress> parse(std::string_view text);

    [[nodiscard]] const Bytes& bytes() const { return bytes_; }
    [[nodiscard]] bool is_v4() const;
    [[nodiscard]] bool is_loopback() const;
    // Loopback, link-local, carrier NAT, RFC 1918 or unique local.
    [[nodiscard]] bool is_private() const;
    // Keeps the first `bits` of the 128.
    [[nodiscard]] IpAddress masked(unsigned bits) const;
    // An IPv6 client has a whole /64 to choose from.
    [[nodiscard]] IpAddress as_one_client() const { return is_v4() ? *this : masked(64); }

    [[nodiscard]] std::string_view format(Text& space) const;
    [[nodiscard]] std::string to_string() const;

    friend auto operator<=>(const IpAddress&, const IpAddress&) = default;

private:
    Bytes bytes_{};
};

struct Cidr {
    IpAddress network;
    // Of the 128; an IPv4 /24 is 120.
    unsigned bits = 128;

    // `ADDRESS/BITS`, or one address.
    [[nodiscard]] static std::optional<Cidr> parse(std::string_view text);
    [[nodiscard]] bool contains(const IpAddress& address) const { return address.masked(bits) == network; }
    [[nodiscard]] std::string to_string() const;

    friend bool operator==(const Cidr&, const Cidr&) = default;
};

// A name or an address (IPv6 without brackets), and a port. To a listener, an empty host is every interface.
struct HostPort {
    std::string host;
    std::uint16_t port = 0;

    // `HOST:PORT` or `[IPV6]:PORT`; the port may be left out where there is a default.
    [[nodiscard]] static std::optional<HostPort> parse(std::string_view text,
                                                       std::optional<std::uint16_t> default_port = std::nullopt);
    [[nodiscard]] std::string to_string() const;

    // A Unix socket has the host `unix:PATH`, and no port.
    static constexpr std::string_view unix_prefix = "unix:";
    [[nodiscard]] static HostPort of_unix_path(const std::string& path) { return {std::string{unix_prefix} + path}; }
    [[nodiscard]] bool is_unix() const { return host.starts_with(unix_prefix); }
    [[nodiscard]] std::string unix_path() const { return host.substr(unix_prefix.size()); }

    friend auto operator<=>(const HostPort&, const HostPort&) = default;
};

}  // namespace headgate
