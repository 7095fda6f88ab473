#include "fuzzing.hpp"
#include "net/proxy_header.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace headgate;
    const std::string_view bytes = test::fuzzed_text(data, size);
    const ProxyHeader header = parse_proxy_header(bytes);
    if (header.status == ProxyHeader::Status::incomplete) test::insist(size < max_proxy_header, "waiting has an end");
    if (header.status != ProxyHeader::Status::complete) return 0;
    test::insist(header.size <= size, "a header is within its input");
    test::insist(parse_proxy_header(bytes.substr(0, header.size)).client == header.client,
                 "what follows plays no part");
    test::insist(parse_proxy_header(bytes.substr(0, header.size - 1)).status == ProxyHeader::Status::incomplete,
                 "every byte of a header is waited for");
    return 0;
}
