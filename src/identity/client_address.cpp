#include "identity/client_address.hpp"

#include "base/text.hpp"

namespace headgate {
namespace {

// Returns what follows the last `separator` outside quotes, and leaves in `text` what stands before it.
// Reading from the right keeps a client's unbalanced quote from swallowing what proxies appended.
std::string_view take_last_item(std::string_view& text, char separator) {
    bool quoted = false;
    std::size_t start = text.size();
    for (; start > 0 && (quoted || text[start - 1] != separator); --start) {
        if (text[start - 1] == '"' && (start < 2 || text[start - 2] != '\\')) quoted = !quoted;
    }
    const std::string_view item = text.substr(start);
    text = text.substr(0, start == 0 ? 0 : start - 1);
    return trim(item);
}

// The `for` of one element of an RFC 7239 Forwarded field.
std::string_view forwarded_for(std::string_view element) {
    while (!element.empty()) {
        const std::string_view pair = take_last_item(element, ';');
        if (starts_with_ignoring_case(pair, "for=")) return pair.substr(4);
    }
    return {};
}

}  // namespace

std::optional<IpAddress> parse_forwarded_address(std::string_view text) {
    if (text.size() >= 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
    if (text.starts_with('[')) {
        text = text.substr(1, text.find(']') - 1);
    } else if (const std::size_t colon = text.find(':'); colon == text.rfind(':')) {
        text = text.substr(0, colon);
    }
    return IpAddress::parse(text.substr(0, text.find('%')));
}

ClientAddress AddressPolicy::client_of(const Fields& fields, const IpAddress& peer) const {
    if (!trusted_proxies.contains(peer)) return {peer};
    const bool standard = equals_ignoring_case(header, "forwarded");
    IpAddress client = peer;
    for (const Field* field = fields.end(); field != fields.begin();) {
        if (!equals_ignoring_case((--field)->name, header)) continue;
        for (std::string_view list = field->value; !list.empty();) {
            const std::string_view entry = take_last_item(list, ',');
            if (entry.empty()) continue;
            const auto address = parse_forwarded_address(standard ? forwarded_for(entry) : entry);
            if (!address) return {client, true};
            client = *address;
            if (!trusted_proxies.contains(client)) return {client};
        }
    }
    return {client};
}

void AddressPolicy::append_client(std::string& out, const IpAddress& address) const {
    IpAddress::Text space;
    if (address.is_v4() || ipv6_prefix == 128) {
        out += address.format(space);
        return;
    }
    out.append(address.masked(ipv6_prefix).format(space)).append("/").append(std::to_string(ipv6_prefix));
}

}  // namespace headgate
