#include "proxy/request_id.hpp"

#include <algorithm>
#include <random>

#include "base/word.hpp"

namespace headgate {
namespace {

std::uint64_t random_bits() {
    std::random_device device;
    return std::uint64_t{device()} << 32 | device();
}

void write_hex(std::uint64_t bits, char* out) {
    Word::hex_digits_of(static_cast<std::uint32_t>(bits >> 32)).write_to(out);
    Word::hex_digits_of(static_cast<std::uint32_t>(bits)).write_to(out + Word::size);
}

}  // namespace

RequestIds::RequestIds() : origin_{random_bits()}, serial_{random_bits()} {}

std::string_view RequestIds::keep_or_make(const RequestHead& head, Text& space) {
    const std::string_view given = head.fields.find(FieldId::x_request_id).value_or("");
    const bool printable = std::all_of(given.begin(), given.end(), [](char c) { return c >= ' ' && c <= '~'; });
    if (!given.empty() && given.size() <= longest_kept && printable) return given;
    // An odd step visits every number once, and makes neighbours easy to tell apart by eye.
    serial_ += 0x9e3779b97f4a7c15;
    write_hex(serial_, space.data());
    write_hex(origin_, space.data() + 16);
    return {space.data(), space.size()};
}

}  // namespace headgate
