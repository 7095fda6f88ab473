#include "proxy/forwarded_head.hpp"

#include "message/hop_by_hop.hpp"

namespace headgate {
namespace {

bool is_written_anew(const Field& field, const ForwardingOptions& options) {
    switch (field.id) {
        case FieldId::host:
        case FieldId::content_length:
        case FieldId::expect:
        case FieldId::x_forwarded_for: return true;
        case FieldId::x_forwarded_host:
        case FieldId::x_forwarded_proto: return !options.trusts_peer;
        case FieldId::accept_encoding: return options.needs_plain_reply;
        case FieldId::x_request_id: return !options.request_id.empty();
        default: return false;
    }
}

std::string_view host_for(const ServerSettings& server, std::string_view requested, std::string_view authority) {
    if (server.host_policy == HostPolicy::fixed) return server.fixed_host;
    return server.host_policy == HostPolicy::preserve && !requested.empty() ? requested : authority;
}

void write_origin_fields(Http1Codec& codec, const Request& request, bool trusts_peer) {
    const Fields& fields = request.head.fields;
    codec.output().append("X-Forwarded-For: ");
    if (fields.has(FieldId::x_forwarded_for)) {
        for (const Field& field : fields) {
            if (field.id == FieldId::x_forwarded_for && !field.value.empty()) codec.output().append(field.value, ", ");
        }
    }
    IpAddress::Text peer;
    codec.output().append(request.peer.format(peer), "\r\n");
    if (!trusts_peer || !fields.has(FieldId::x_forwarded_proto)) {
        codec.write_field("X-Forwarded-Proto", request.secure ? "https" : "http");
    }
    if ((!trusts_peer || !fields.has(FieldId::x_forwarded_host)) && !request.head.host.empty()) {
        codec.write_field("X-Forwarded-Host", request.head.host);
    }
}

}  // namespace

void write_forwarded_request(Http1Codec& codec, const Request& request, const ServerSettings& server,
                             std::string_view authority, const ForwardingOptions& options) {
    const RequestHead& head = request.head;
    codec.output().append(head.method, " ", head.target, " HTTP/1.1\r\nHost: ", host_for(server, head.host, authority),
                          "\r\n");
    const HopByHop hop_by_hop{head.fields};
    for (const Field& field : head.fields) {
        if (!hop_by_hop.covers(field) && !is_written_anew(field, options)) codec.write_field(field.name, field.value);
    }
    write_origin_fields(codec, request, options.trusts_peer);
    if (!options.request_id.empty()) codec.write_field("X-Request-Id", options.request_id);
    if (request.wants_upgrade) {
        codec.write_field("Connection", "Upgrade");
        codec.write_field("Upgrade", *head.fields.find(FieldId::upgrade));
    } else if (head.fields.lists(FieldId::te, "trailers")) {
        codec.write_field("Connection", "TE");
        codec.write_field("TE", "trailers");
    }
    codec.end_head(request.body);
}

void pass_reply_head(const ReplyHead& received, Framing body, const LimitHeaders& limit_headers, ReplyHead& passed) {
    passed.status = received.status;
    passed.reason = received.reason;
    passed.fields.clear();
    // A reply to HEAD and a 304 say how long the body would have been; for the rest, the framing is made anew.
    const bool keeps_length = body.kind == Framing::Kind::none && received.status >= 200 && received.status != 204;
    const HopByHop hop_by_hop{received.fields};
    for (const Field& field : received.fields) {
        const bool dropped = field.id == FieldId::content_length ? !keeps_length
                             : field.id == FieldId::upgrade      ? received.status != 101
                                                            : hop_by_hop.covers(field) || limit_headers.replaces(field);
        if (!dropped) passed.fields.add(field.name, field.value, field.id);
    }
    limit_headers.add_to(passed.fields);
}

}  // namespace headgate
