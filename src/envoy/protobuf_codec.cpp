#include "envoy/protobuf_codec.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace headgate::envoy {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

constexpr std::uint32_t number_field(protozero::pbf_tag_type tag) {
    return protozero::tag_and_type(tag, protozero::pbf_wire_type::varint);
}
// A string or a message.
constexpr std::uint32_t sized_field(protozero::pbf_tag_type tag) {
    return protozero::tag_and_type(tag, protozero::pbf_wire_type::length_delimited);
}

// Text is not held to UTF-8: Envoy copies a client's header into it, and an error would let that client pass.
std::string_view get_text(pbf_reader& reader) {
    const protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
}

void read_entry(pbf_reader reader, DescriptorEntry& entry) {
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case sized_field(1): entry.key = get_text(reader); break;
            case sized_field(2): entry.value = get_text(reader); break;
            default: reader.skip();
        }
    }
}

// A message that comes twice is merged, so these two start from what is there.
RateOverride read_override(pbf_reader reader, RateOverride limit) {
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case number_field(1): limit.requests_per_unit = reader.get_uint32(); break;
            case number_field(2): limit.unit = time_unit_numbered(reader.get_uint64()); break;
            default: reader.skip();
        }
    }
    return limit;
}

std::uint64_t read_wrapped_number(pbf_reader reader, std::uint64_t number) {
    while (reader.next(1, protozero::pbf_wire_type::varint)) number = reader.get_uint64();
    return number;
}

void read_descriptor(pbf_reader reader, RateLimitRequest& request) {
    CallDescriptor& descriptor = request.add_descriptor();
    while (reader.next()) {
        switch (reader.tag_and_type()) {
            case sized_field(1): read_entry(reader.get_message(), request.add_entry()); break;
            case sized_field(2):
                descriptor.limit = read_override(reader.get_message(), descriptor.limit.value_or(RateOverride{}));
                break;
            case sized_field(3):
                descriptor.hits_addend = read_wrapped_number(reader.get_message(), descriptor.hits_addend.value_or(0));
                break;
            // `get_bool` reads a byte before it checks that there is one.
            case number_field(4): descriptor.is_negative_hits = reader.get_uint64() != 0; break;
            default: reader.skip();
        }
    }
}

[[noreturn]] void throw_malformed(const protozero::exception& cause) {
    throw CallError{GrpcStatus::internal, std::string{"the message is not valid protobuf: "} + cause.what()};
}

void add_number(pbf_writer& writer, protozero::pbf_tag_type tag, std::uint64_t number) {
    if (number != 0) writer.add_uint64(tag, number);
}

void add_text(pbf_writer& writer, protozero::pbf_tag_type tag, std::string_view text) {
    if (!text.empty()) writer.add_string(tag, text.data(), text.size());
}

void write_status(pbf_writer writer, const DescriptorStatus& status) {
    add_number(writer, 1, static_cast<std::uint64_t>(status.code));
    if (status.current_limit) {
        pbf_writer limit{writer, 2};
        add_number(limit, 1, status.current_limit->requests_per_unit);
        add_number(limit, 2, static_cast<std::uint64_t>(status.current_limit->unit));
        add_text(limit, 3, status.current_limit->name);
    }
    add_number(writer, 3, status.limit_remaining);
    if (!status.current_limit) return;
    // protozero leaves out a message that turns out empty.
    if (status.seconds_until_reset == 0) return writer.add_message(4, "", 0);
    pbf_writer{writer, 4}.add_uint64(1, status.seconds_until_reset);
}

}  // namespace

void decode_protobuf(std::string_view message, RateLimitRequest& request) {
    request.clear();
    try {
        for (pbf_reader reader{message.data(), message.size()}; reader.next();) {
            switch (reader.tag_and_type()) {
                case sized_field(1): request.domain = get_text(reader); break;
                case sized_field(2): read_descriptor(reader.get_message(), request); break;
                case number_field(3): request.hits_addend = reader.get_uint32(); break;
                default: reader.skip();
            }
        }
    } catch (const protozero::exception& cause) {
        throw_malformed(cause);
    }
    request.validate();
}

void append_protobuf(std::string& out, const RateLimitResponse& response) {
    pbf_writer writer{out};
    add_number(writer, 1, static_cast<std::uint64_t>(response.overall_code));
    for (const DescriptorStatus& status : response.statuses) write_status({writer, 2}, status);
    for (const Field& field : response.response_headers_to_add) {
        pbf_writer header{writer, 3};
        add_text(header, 1, field.name);
        add_text(header, 2, field.value);
    }
    add_text(writer, 5, response.raw_body);
}

std::string_view decode_health_check(std::string_view message) {
    std::string_view service;
    try {
        pbf_reader reader{message.data(), message.size()};
        while (reader.next(1, protozero::pbf_wire_type::length_delimited)) service = get_text(reader);
    } catch (const protozero::exception& cause) {
        throw_malformed(cause);
    }
    return service;
}

void append_serving(std::string& out) {
    pbf_writer{out}.add_enum(1, 1);
}

}  // namespace headgate::envoy
