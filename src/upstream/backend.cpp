#include "upstream/backend.hpp"

namespace headgate {
namespace {

// FNV-1a: std::hash may differ between builds.
std::uint64_t stable_hash(std::string_view text) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    return hash;
}

std::string authority_of(const UpstreamUrl& url) {
    if (url.address.is_unix()) return "localhost";
    const std::string with_port = url.address.to_string();
    return url.address.port == (url.tls ? 443 : 80) ? with_port.substr(0, with_port.rfind(':')) : with_port;
}

}  // namespace

Backend::Backend(UpstreamUrl url, const IpAddress& address, std::shared_ptr<const ClientTls> tls)
    : url_{std::move(url)},
      endpoint_{Endpoint::of(url_.address, address)},
      tls_{url_.tls ? std::move(tls) : nullptr},
      authority_{authority_of(url_)},
      identity_{stable_hash(endpoint_.to_string())} {}

std::string Backend::describe() const {
    if (url_.address.is_unix()) return url_.address.host;
    const std::string url = (url_.tls ? "https://" : "http://") + authority_;
    return IpAddress::parse(url_.address.host) ? url : url + " (" + endpoint_.address.to_string() + ")";
}

void Backend::note_attempt(SteadyTime now) {
    SteadyTime until = resting_until_.load(std::memory_order_relaxed);
    if (until != not_resting) resting_until_.compare_exchange_strong(until, now + rest_after_failure);
}

bool Backend::note_connect_failure(SteadyTime now) {
    return resting_until_.exchange(now + rest_after_failure) == not_resting;
}

bool Backend::note_connected() {
    return resting_until_.load(std::memory_order_relaxed) != not_resting &&
           resting_until_.exchange(not_resting) != not_resting;
}

}  // namespace headgate
