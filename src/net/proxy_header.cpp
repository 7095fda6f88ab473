#include "net/proxy_header.hpp"

#include <cstring>

#include "base/text.hpp"

namespace headgate {
namespace {

using ProxyStatus = ProxyHeader::Status;

constexpr std::string_view text_signature = "PROXY ";
constexpr std::string_view binary_signature{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr std::size_t longest_text_header = 107;

ProxyHeader parse_text_header(std::string_view bytes) {
    const std::size_t end = bytes.substr(0, longest_text_header).find("\r\n");
    if (end == std::string_view::npos) {
        return {bytes.size() < longest_text_header ? ProxyStatus::incomplete : ProxyStatus::malformed};
    }
    std::string_view words = bytes.substr(text_signature.size(), end - text_signature.size());
    const std::string_view family = take_until(words, ' ');
    if (family == "UNKNOWN") return {ProxyStatus::complete, end + 2};
    const std::optional<IpAddress> source = IpAddress::parse(take_until(words, ' '));
    const bool well_formed =
        (family == "TCP4" || family == "TCP6") && source && IpAddress::parse(take_until(words, ' ')) &&
        parse_integer<std::uint16_t>(take_until(words, ' ')) && parse_integer<std::uint16_t>(words);
    if (!well_formed || (family == "TCP4" && !source->is_v4())) return {};
    return {ProxyStatus::complete, end + 2, source};
}

ProxyHeader parse_binary_header(std::string_view bytes) {
    constexpr std::size_t fixed_size = 16;
    constexpr unsigned local = 0x20;
    constexpr unsigned proxied = 0x21;
    if (bytes.size() < fixed_size) return {ProxyStatus::incomplete};
    const auto octet = [bytes](std::size_t i) { return static_cast<std::uint8_t>(bytes[i]); };
    const std::size_t size = fixed_size + (std::size_t{octet(14)} << 8 | octet(15));
    if ((octet(12) != local && octet(12) != proxied) || size > max_proxy_header) return {};
    if (bytes.size() < size) return {ProxyStatus::incomplete};

    enum Family { unspecified, ipv4, ipv6, unix_socket };
    const unsigned family = octet(13) >> 4;
    if (octet(12) == local || family == unspecified || family == unix_socket) return {ProxyStatus::complete, size};
    if (family == ipv4 && size >= fixed_size + 12) {
        return {ProxyStatus::complete, size, IpAddress::from_v4({octet(16), octet(17), octet(18), octet(19)})};
    }
    if (family != ipv6 || size < fixed_size + 36) return {};
    IpAddress::Bytes source{};
    std::memcpy(source.data(), bytes.data() + fixed_size, source.size());
    return {ProxyStatus::complete, size, IpAddress{source}};
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view bytes) {
    if (bytes.starts_with(text_signature)) return parse_text_header(bytes);
    if (bytes.starts_with(binary_signature)) return parse_binary_header(bytes);
    const bool could_become_one = text_signature.starts_with(bytes) || binary_signature.starts_with(bytes);
    return {could_become_one ? ProxyStatus::incomplete : ProxyStatus::malformed};
}

}  // namespace headgate
