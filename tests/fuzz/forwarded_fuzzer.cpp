#include "fuzzing.hpp"
#include "identity/client_address.hpp"

// The input is what a client wrote into a forwarding header.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace headgate;
    const std::string sent{test::fuzzed_text(data, size)};
    const IpAddress proxy = IpAddress::from_v4({10, 0, 0, 1});
    for (const auto& [header, appended] :
         {std::pair{"X-Forwarded-For", ", 192.0.2.7"}, {"Forwarded", ", for=192.0.2.7"}}) {
        const AddressPolicy policy{NetworkMap{std::vector{*Cidr::parse("10.0.0.0/8")}}, header};
        Fields fields;
        fields.add(header, sent);
        std::string key;
        policy.append_client(key, policy.client_of(fields, proxy).address);
        test::insist(Cidr::parse(key).has_value(), "the client is a network");

        const std::string forwarded = sent + appended;
        fields.clear();
        fields.add(header, forwarded);
        test::insist(policy.client_of(fields, proxy).address == IpAddress::from_v4({192, 0, 2, 7}),
                     "the proxy has the last word");
    }
    return 0;
}
