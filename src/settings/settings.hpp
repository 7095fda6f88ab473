#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/log.hpp"
#include "base/time.hpp"

// All of a rules file but `clients` and `limits`, as plain validated data.
namespace headgate {

inline constexpr std::uint64_t no_maximum = std::numeric_limits<std::uint64_t>::max();

// PEM text, not paths: what was validated is what is served.
struct Certificate {
    std::string chain;
    std::string private_key;
};

enum class ListenMode { proxy, decide };

struct ListenSettings {
    HostPort address{"127.0.0.1", 8080};
    // Empty for plain HTTP. The first serves clients whose SNI matches none.
    std::vector<Certificate> certificates;
    bool proxy_protocol = false;
    ListenMode mode = ListenMode::proxy;
};

struct Timeouts {
    Duration header = std::chrono::seconds{10};
    Duration idle = std::chrono::seconds{75};
    // Longer than cloud balancers keep theirs. Follows `idle` where that is set.
    Duration trusted_idle = std::chrono::seconds{620};
    Duration connect = std::chrono::seconds{5};
    Duration upstream = std::chrono::seconds{60};
    Duration stall = std::chrono::seconds{60};
    Duration lame_duck{};
    Duration drain = std::chrono::seconds{25};
};

struct Maxima {
    std::uint64_t header = 65536;
    std::uint64_t body = no_maximum;
    // Unset: as many as the process's descriptors allow.
    std::optional<std::uint64_t> connections;
    std::uint64_t connections_per_ip = no_maximum;
};

struct UpstreamUrl {
    HostPort address;
    bool tls = false;

    friend bool operator==(const UpstreamUrl&, const UpstreamUrl&) = default;
};

enum class HostPolicy { preserve, upstream, fixed };
enum class Balance { round_robin, least_busy, sticky };

struct HealthCheck {
    std::string path = "/";
    Duration every = std::chrono::seconds{5};

    friend bool operator==(const HealthCheck&, const HealthCheck&) = default;
};

struct UpstreamTls {
    // PEM text; empty for the system's authorities.
    std::string authorities;
    bool verify = true;
    // For SNI and verification; empty for the upstream's host.
    std::string name;

    friend bool operator==(const UpstreamTls&, const UpstreamTls&) = default;
};

struct ServerSettings {
    std::string name;
    std::vector<UpstreamUrl> upstreams;
    // The file's, with this server's `connect`, `upstream` and `stall` laid over them.
    Timeouts timeouts;
    HostPolicy host_policy = HostPolicy::preserve;
    std::string fixed_host;
    Balance balance = Balance::round_robin;
    std::optional<HealthCheck> health;
    UpstreamTls tls;
};

struct LimitHeaderStyle {
    bool x_ratelimit = true;
    // X-RateLimit-Reset as Unix time; implies `x_ratelimit`.
    bool epoch = false;
    bool ietf = false;
};

enum class AccessLogTarget { off, standard_output, file };
enum class AccessLogFormat { json, combined };

struct LogSettings {
    AccessLogTarget access = AccessLogTarget::off;
    std::filesystem::path access_file;
    AccessLogFormat format = AccessLogFormat::json;
    LogLevel level = LogLevel::info;
};

struct AdminSettings {
    HostPort address;
    std::string token;
};

enum class RedisTopology { single, sentinel, cluster };
enum class OnRedisFailure { local, allow, reject };

struct RedisNode {
    HostPort address;
    bool tls = false;
    std::string user;
    std::string password;
    unsigned database = 0;

    friend bool operator==(const RedisNode&, const RedisNode&) = default;
};

struct RedisSettings {
    RedisTopology topology = RedisTopology::single;
    // The server, the sentinels or the cluster's seeds, each with what its own URL says.
    std::vector<RedisNode> nodes;
    std::string sentinel_master;
    // For data nodes whose URL names none.
    std::string user;
    std::string password;
    // PEM text for rediss://; empty for the system's authorities.
    std::string authorities;
    std::string prefix = "headgate";
    Duration timeout = std::chrono::milliseconds{100};
    OnRedisFailure on_failure = OnRedisFailure::local;

    friend bool operator==(const RedisSettings&, const RedisSettings&) = default;
};

// Memory alone, unless one of the two is set.
struct StoreSettings {
    std::optional<std::filesystem::path> file;
    std::optional<RedisSettings> redis;

    friend bool operator==(const StoreSettings&, const StoreSettings&) = default;
};

struct Settings {
    std::vector<ListenSettings> listeners;
    std::vector<ServerSettings> servers;
    // Unset: the CPUs that the process may use.
    std::optional<unsigned> workers;
    LimitHeaderStyle headers;
    Timeouts timeouts;
    Maxima max;
    LogSettings log;
    std::optional<AdminSettings> admin;
    bool watch = true;
    StoreSettings store;
};

}  // namespace headgate
