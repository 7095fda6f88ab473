#include "message/grpc_reply.hpp"

#include <fmt/format.h>

#include <iterator>

#include "base/text.hpp"

namespace headgate {
namespace {

constexpr std::string_view grpc_type = "application/grpc";

std::string_view grpc_status_for(unsigned status) {
    switch (status) {
        case 400: return "3";   // INVALID_ARGUMENT
        case 401: return "16";  // UNAUTHENTICATED
        case 404:
        case 501: return "12";  // UNIMPLEMENTED
        case 408:
        case 504: return "4";  // DEADLINE_EXCEEDED
        case 413:
        case 414:
        case 431: return "8";  // RESOURCE_EXHAUSTED
        case 502:
        case 503: return "14";  // UNAVAILABLE
        default: return "2";    // UNKNOWN
    }
}

}  // namespace

void append_grpc_message(std::string& out, std::string_view text) {
    for (const char c : text) {
        const bool is_plain = c >= ' ' && c <= '~' && c != '%';
        is_plain ? out.push_back(c)
                 : void(fmt::format_to(std::back_inserter(out), "%{:02X}", static_cast<unsigned char>(c)));
    }
}

bool is_grpc_call(const Request& request) {
    if (request.version != "HTTP/2.0") return false;
    const std::string_view type = request.head.fields.find("content-type").value_or("");
    return starts_with_ignoring_case(type, grpc_type) &&
           (type.size() == grpc_type.size() || type[grpc_type.size()] == '+' || type[grpc_type.size()] == ';');
}

void make_grpc_error(LocalReply& reply, std::string& space) {
    const LocalReply::Cause& cause = reply.cause();
    const bool is_refusal = cause.limit != nullptr;
    if (!is_refusal && reply.status() < 400) return;
    space.assign(is_refusal ? "refused by the limit " : "");
    append_grpc_message(space, is_refusal ? cause.limit->name : cause.detail);
    const std::size_t message_size = space.size();
    // A negative pushback tells the client not to retry.
    if (is_refusal)
        space += cause.retry_after == never ? std::string_view{"-1"} : Digits{retry_milliseconds(cause.retry_after)};

    const std::string_view text = space;
    Fields& fields = reply.fields();
    fields.add("grpc-status", is_refusal ? "8" : grpc_status_for(reply.status()));
    fields.add("grpc-message", text.substr(0, message_size));
    if (is_refusal) fields.add("grpc-retry-pushback-ms", text.substr(message_size));
    reply.set_status(200);
    reply.set_body(grpc_type, {});
}

}  // namespace headgate
