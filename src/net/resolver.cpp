#include "net/resolver.hpp"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

namespace headgate {
namespace {

using AsioResolver = boost::asio::ip::basic_resolver<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

// Asio's default leaves out the families that only loopback has.
constexpr AsioResolver::flags every_family{};

std::vector<IpAddress> distinct_addresses(const AsioResolver::results_type& results) {
    std::vector<IpAddress> addresses;
    for (const auto& entry : results) {
        const boost::asio::ip::address found = entry.endpoint().address();
        const IpAddress address =
            found.is_v4() ? IpAddress::from_v4(found.to_v4().to_bytes()) : IpAddress{found.to_v6().to_bytes()};
        if (std::find(addresses.begin(), addresses.end(), address) == addresses.end()) addresses.push_back(address);
    }
    return addresses;
}

}  // namespace

std::vector<IpAddress> resolve_name(const std::string& name) {
    if (const auto literal = IpAddress::parse(name)) return {*literal};
    boost::asio::io_context io;
    boost::system::error_code no_address;
    return distinct_addresses(AsioResolver{io}.resolve(name, "", every_family, no_address));
}

void resolve_name(EventLoop& loop, const std::string& name, std::function<void(std::vector<IpAddress>)> done) {
    if (const auto literal = IpAddress::parse(name)) return loop.post([done, literal] { done({*literal}); });
    try {
        const auto resolver = std::make_shared<AsioResolver>(loop.io());
        resolver->async_resolve(
            name, "", every_family,
            [&loop, resolver, done](boost::system::error_code /*no_address*/, const AsioResolver::results_type& found) {
                loop.post([done, addresses = distinct_addresses(found)] { done(addresses); });
            });
    } catch (const boost::system::system_error& /*no_thread*/) {
        loop.post([done] { done({}); });
    }
}

}  // namespace headgate
