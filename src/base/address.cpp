#include "base/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace headgate {
namespace {

constexpr std::array<std::uint8_t, 12> mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
constexpr unsigned mapped_bits = 96;

bool is_host_name(std::string_view host) {
    return !host.empty() && host.size() <= 253 && std::all_of(host.begin(), host.end(), [](char c) {
        return (to_lower(c) >= 'a' && to_lower(c) <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '.' || c == '_';
    });
}

}  // namespace

IpAddress IpAddress::from_v4(std::array<std::uint8_t, 4> octets) {
    Bytes bytes{};
    std::copy(octets.begin(), octets.end(), std::copy(mapped_prefix.begin(), mapped_prefix.end(), bytes.begin()));
    return IpAddress{bytes};
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
    Text terminated{};
    if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
    std::copy(text.begin(), text.end(), terminated.begin());
    if (std::array<std::uint8_t, 4> octets{}; inet_pton(AF_INET, terminated.data(), octets.data()) == 1) {
        return from_v4(octets);
    }
    if (Bytes bytes{}; inet_pton(AF_INET6, terminated.data(), bytes.data()) == 1) return IpAddress{bytes};
    return std::nullopt;
}

bool IpAddress::is_v4() const {
    return std::memcmp(bytes_.data(), mapped_prefix.data(), mapped_prefix.size()) == 0;
}

bool IpAddress::is_loopback() const {
    return is_v4() ? bytes_[12] == 127 : bytes_ == Bytes{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
}

bool IpAddress::is_private() const {
    if (is_loopback()) return true;
    if (!is_v4()) return (bytes_[0] & 0xFE) == 0xFC || (bytes_[0] == 0xFE && (bytes_[1] & 0xC0) == 0x80);
    const unsigned first = bytes_[12];
    const unsigned second = bytes_[13];
    return first == 10 || (first == 172 && (second & 0xF0) == 16) || (first == 192 && second == 168) ||
           (first == 169 && second == 254) || (first == 100 && (second & 0xC0) == 64);
}

IpAddress IpAddress::masked(unsigned bits) const {
    if (bits >= 128) return *this;
    Bytes kept = bytes_;
    kept[bits / 8] &= static_cast<std::uint8_t>(0xFF00U >> (bits % 8));
    std::fill(kept.begin() + bits / 8 + 1, kept.end(), 0);
    return IpAddress{kept};
}

std::string_view IpAddress::format(Text& space) const {
    if (!is_v4()) return inet_ntop(AF_INET6, bytes_.data(), space.data(), space.size());
    // inet_ntop goes through sprintf, which is too slow for every request.
    char* end = space.data();
    for (std::size_t i = mapped_prefix.size(); i < bytes_.size(); ++i) {
        end = std::to_chars(end, end + 3, bytes_[i]).ptr;
        *end++ = '.';
    }
    return {space.data(), static_cast<std::size_t>(end - space.data() - 1)};
}

std::string IpAddress::to_string() const {
    Text space;
    return std::string{format(space)};
}

std::optional<Cidr> Cidr::parse(std::string_view text) {
    const bool has_length = text.find('/') != std::string_view::npos;
    const std::string_view written = take_until(text, '/');
    const auto address = IpAddress::parse(written);
    if (!address) return std::nullopt;
    if (!has_length) return Cidr{*address};
    const unsigned offset = written.find(':') == std::string_view::npos ? mapped_bits : 0;
    const auto length = parse_integer<std::uint8_t>(text);
    if (!length || *length + offset > 128) return std::nullopt;
    return Cidr{address->masked(*length + offset), *length + offset};
}

std::string Cidr::to_string() const {
    if (bits == 128) return network.to_string();
    return network.to_string() + '/' + std::to_string(network.is_v4() ? bits - mapped_bits : bits);
}

std::optional<HostPort> HostPort::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
    std::string_view host;
    if (text.starts_with('[')) {
        const std::size_t close = text.find(']');
        if (close == std::string_view::npos) return std::nullopt;
        host = text.substr(1, close - 1);
        text.remove_prefix(close + 1);
        if (!IpAddress::parse(host)) return std::nullopt;
    } else {
        host = text.substr(0, text.find(':'));
        text.remove_prefix(host.size());
        if (!is_host_name(host)) return std::nullopt;
    }
    if (!text.empty() && text.front() != ':') return std::nullopt;
    const auto port = text.empty() ? default_port : parse_integer<std::uint16_t>(text.substr(1));
    if (!port) return std::nullopt;
    return HostPort{std::string{host}, *port};
}

std::string HostPort::to_string() const {
    if (is_unix()) return host;
    const std::string shown = host.empty() ? "*" : host.find(':') == std::string::npos ? host : '[' + host + ']';
    return shown + ':' + std::to_string(port);
}

}  // namespace headgate
