#pragma once

#include "http1/codec.hpp"
#include "message/client_stream.hpp"
#include "message/limit_headers.hpp"
#include "settings/settings.hpp"

// How heads change on their way through the gateway.
namespace headgate {

struct ForwardingOptions {
    // The peer's own X-Forwarded-Proto and -Host stand.
    bool trusts_peer = false;
    // The gateway must read the reply, so it may not be compressed.
    bool needs_plain_reply = false;
    // When not empty, it is sent as X-Request-Id.
    std::string_view request_id;
};

// `authority` is the upstream's own name.
void write_forwarded_request(Http1Codec& codec, const Request& request, const ServerSettings& server,
                             std::string_view authority, const ForwardingOptions& options);

// Makes `passed` the part of `received` that goes on to the client.
void pass_reply_head(const ReplyHead& received, Framing body, const LimitHeaders& limit_headers, ReplyHead& passed);

}  // namespace headgate
