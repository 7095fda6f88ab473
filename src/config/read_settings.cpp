#include "config/read_settings.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/quantities.hpp"
#include "config/read_pem.hpp"
#include "config/read_store.hpp"

namespace headgate {
namespace {

constexpr Units max_workers = 1024;
constexpr std::uint64_t least_header_size = 256;
constexpr std::uint64_t most_header_size = 1 << 20;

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

void read_timeouts(const Setting& map, Timeouts& timeouts) {
    const Section section{map, {"header", "idle", "connect", "upstream", "stall", "lame_duck", "drain"}};
    section.read("header", [&](const Setting& value) { timeouts.header = value.duration(); });
    section.read("idle", [&](const Setting& value) { timeouts.idle = timeouts.trusted_idle = value.duration(); });
    section.read("lame_duck", [&](const Setting& value) { timeouts.lame_duck = value.duration({}); });
    section.read("drain", [&](const Setting& value) { timeouts.drain = value.duration({}); });
    read_upstream_timeouts(section, timeouts);
}

void read_maxima(const Setting& map, Maxima& max) {
    const Section section{map, {"header", "body", "connections", "connections_per_ip"}};
    section.read("header", [&](const Setting& value) {
        max.header = parse_size(value.text());
        if (max.header < least_header_size || max.header > most_header_size) {
            throw BadInput{"`header` cannot be {}; choose from 256B to 1MiB", value.text()};
        }
    });
    section.read("body", [&](const Setting& value) {
        if (!value.is("unlimited")) max.body = parse_size(value.text());
    });
    section.read("connections", [&](const Setting& value) {
        if (!value.is("auto") && !value.is("unlimited")) max.connections = value.number(1, max_amount);
    });
    section.read("connections_per_ip", [&](const Setting& value) {
        if (!value.is("unlimited")) max.connections_per_ip = value.number(1, max_amount);
    });
}

LimitHeaderStyle read_header_style(const Setting& list) {
    enum class Style { x_ratelimit, epoch, ietf, none };
    LimitHeaderStyle style{.x_ratelimit = false};
    bool none = false;
    list.each([&](const Setting& item) {
        const auto chosen = item.choose<Style>({"x-ratelimit", "x-ratelimit-epoch", "ietf", "none"});
        style.x_ratelimit |= chosen == Style::x_ratelimit || chosen == Style::epoch;
        style.epoch |= chosen == Style::epoch;
        style.ietf |= chosen == Style::ietf;
        none |= chosen == Style::none;
    });
    if (none && (style.x_ratelimit || style.ietf)) throw BadInput{"`none` contradicts the other headers; remove one"};
    return style;
}

void read_log(const Setting& map, LogSettings& log) {
    const Section section{map, {"access", "format", "level"}};
    section.read("access", [&](const Setting& value) {
        if (list_contains("off,false,no,none", value.text())) return;
        if (list_contains("on,true,yes,stderr", value.text())) {
            throw BadInput{"`access` cannot be `{}`; write off, stdout or the path of a file", value.text()};
        }
        log.access = value.is("stdout") ? AccessLogTarget::standard_output : AccessLogTarget::file;
        if (log.access == AccessLogTarget::file) log.access_file = value.path_of(value.text());
    });
    section.read("format", [&](const Setting& value) {
        log.format = value.choose<AccessLogFormat>({"json", "combined"});
    });
    section.read("level", [&](const Setting& value) {
        log.level =
            value.is("warn") ? LogLevel::warning : value.choose<LogLevel>({"debug", "info", "warning", "error"});
    });
}

bool is_loopback_host(const std::string& host) {
    const auto address = IpAddress::parse(host);
    return address ? address->is_loopback() : equals_ignoring_case(host, "localhost");
}

std::optional<AdminSettings> read_admin(const Setting& setting, const std::vector<ListenSettings>& listeners) {
    if (setting.is("off") || setting.is("false")) return std::nullopt;
    AdminSettings admin;
    const auto read_address = [&](const Setting& value, bool has_token) {
        admin.address = read_listen_address(value);
        check_address_is_free(admin.address, listeners);
        if (has_token || is_loopback_host(admin.address.host)) return;
        throw BadInput{
            "the admin API is open to other machines; listen on 127.0.0.1:{0}, or add a token with "
            "`admin: {{listen: {1}, token: \"${{ADMIN_TOKEN}}\"}}`",
            admin.address.port, value.text()};
    };
    if (!setting.is_map()) {
        read_address(setting, false);
        return admin;
    }
    const Section section{setting, {"listen", "token"}};
    section.require("listen", "127.0.0.1:8081",
                    [&](const Setting& value) { read_address(value, section.has("token")); });
    section.read("token", [&](const Setting& value) {
        admin.token = value.text();
        if (std::any_of(admin.token.begin(), admin.token.end(), [](char c) { return c < ' ' || c > '~'; })) {
            throw BadInput{"the token could not be sent in a header; use printable ASCII"};
        }
    });
    return admin;
}

}  // namespace

void read_upstream_timeouts(const Section& section, Timeouts& timeouts) {
    section.read("connect", [&](const Setting& value) { timeouts.connect = value.duration(); });
    section.read("upstream", [&](const Setting& value) { timeouts.upstream = value.duration(); });
    section.read("stall", [&](const Setting& value) { timeouts.stall = value.duration(); });
}

Settings read_settings(const Section& top, bool has_trusted_proxies) {
    Settings settings;
    if (!top.has("listen")) settings.listeners.emplace_back();
    top.read("listen", [&](const Setting& list) {
        list.each([&](const Setting& item) {
            ListenSettings listener = read_listener(item, has_trusted_proxies);
            check_address_is_free(listener.address, settings.listeners);
            settings.listeners.push_back(std::move(listener));
        });
    });
    top.read("workers", [&](const Setting& value) {
        if (!value.is("auto")) settings.workers = static_cast<unsigned>(value.number(1, max_workers));
    });
    top.read("headers", [&](const Setting& value) { settings.headers = read_header_style(value); });
    top.read("timeouts", [&](const Setting& value) { read_timeouts(value, settings.timeouts); });
    top.read("max", [&](const Setting& value) { read_maxima(value, settings.max); });
    top.read("log", [&](const Setting& value) { read_log(value, settings.log); });
    top.read("admin", [&](const Setting& value) { settings.admin = read_admin(value, settings.listeners); });
    top.read("watch", [&](const Setting& value) { settings.watch = value.flag(); });
    top.read("store", [&](const Setting& value) { settings.store = read_store(value); });
    return settings;
}

}  // namespace headgate
