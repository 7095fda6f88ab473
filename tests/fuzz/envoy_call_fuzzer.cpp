#include "envoy/grpc.hpp"
#include "envoy/json_codec.hpp"
#include "envoy/protobuf_codec.hpp"
#include "fuzzing.hpp"

namespace {

using namespace headgate;

template <class Decode>
void check_decoder(Decode decode) {
    envoy::RateLimitRequest request;
    try {
        decode(request);
    } catch (const envoy::CallError&) {
        return;
    }
    test::insist(!request.domain.empty() && request.descriptors.size() <= envoy::max_descriptors, "a call is bounded");
    std::size_t entries = 0;
    std::string text;
    for (const envoy::CallDescriptor& descriptor : request.descriptors) {
        test::insist(descriptor.first_entry == entries, "descriptors share out the entries");
        entries += descriptor.entry_count;
        for (const DescriptorEntry& entry : request.attributes_of(descriptor).entries)
            text.append(entry.key).append(entry.value);
        test::insist(!descriptor.limit || envoy::window_of(descriptor.limit->unit).length > Duration{},
                     "a limit has a window");
    }
    test::insist(entries == request.entries.size() && text.size() >= entries, "every entry has a descriptor and a key");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view input = test::fuzzed_text(data, size);
    envoy::JsonDecoder json;
    check_decoder([&](envoy::RateLimitRequest& request) { json.decode(input, request); });
    check_decoder([&](envoy::RateLimitRequest& request) { envoy::decode_protobuf(input, request); });
    try {
        envoy::check_grpc_prefix(input, {});
        test::insist(envoy::decode_health_check(envoy::grpc_message_of(input)).size() < size,
                     "a name is in its message");
    } catch (const envoy::CallError&) {
    }
    return 0;
}
