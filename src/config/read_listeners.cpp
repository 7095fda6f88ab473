#include "config/read_listeners.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/read_pem.hpp"

namespace headgate {

HostPort read_listen_address(const Setting& value) {
    const std::string text = value.text();
    const std::string_view port_alone =
        std::string_view{text}.substr(text.starts_with("*:") ? 2 : text.starts_with(':'));
    if (const auto port = parse_integer<std::uint16_t>(port_alone)) return {"", *port};
    if (auto address = HostPort::parse(text)) return std::move(*address);
    throw BadInput{"`{}` is not an address to listen on; write 127.0.0.1:8080, \"[::]:8080\" or a port up to 65535",
                   text};
}

ListenSettings read_listener(const Setting& item, bool has_trusted_proxies) {
    if (!item.is_map()) return {.address = read_listen_address(item)};
    ListenSettings listener{.address = {}};
    const Section section{item, {"address", "tls", "proxy_protocol", "mode"}};
    section.require("address", "127.0.0.1:8080",
                    [&](const Setting& value) { listener.address = read_listen_address(value); });
    section.read("tls", [&](const Setting& list) {
        list.each([&](const Setting& tls) { listener.certificates.push_back(read_certificate(tls)); });
    });
    section.read("proxy_protocol", [&](const Setting& value) {
        listener.proxy_protocol = value.flag();
        if (listener.proxy_protocol && !has_trusted_proxies) {
            throw BadInput{
                "a PROXY header is believed only from trusted proxies; list them in `clients.trusted_proxies`"};
        }
    });
    section.read("mode", [&](const Setting& value) { listener.mode = value.choose<ListenMode>({"proxy", "decide"}); });
    return listener;
}

void check_address_is_free(const HostPort& address, const std::vector<ListenSettings>& listeners) {
    const auto clashes = [&address](const ListenSettings& other) {
        return other.address.port == address.port &&
               (other.address.host == address.host || other.address.host.empty() || address.host.empty());
    };
    if (address.port != 0 && std::any_of(listeners.begin(), listeners.end(), clashes)) {
        throw BadInput{"{} is listened on already; choose another port", address.to_string()};
    }
}

}  // namespace headgate
