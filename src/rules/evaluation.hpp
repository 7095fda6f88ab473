#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/address.hpp"
#include "limit/charges.hpp"

namespace headgate {

// A body that a limit needs is refused with 413 past this.
inline constexpr std::size_t max_inspected_body = 65536;

// Who sent a request, as logs show it: a credential stands as its fingerprint, and what is absent is empty.
struct Sender {
    // The client's, which is not the peer's behind a trusted proxy.
    IpAddress address;
    std::string user;
    std::string location;
    std::string plan;
};

// What the rules make of one request. Reusing one allocates nothing.
struct Evaluation {
    enum class Next {
        // Put the charges to the store.
        decide,
        // A limit that could match needs the body: judge again with it.
        read_body,
        // Answer with `status` and `detail`.
        reject,
    };

    Next next = Next::decide;
    // 400 or 401.
    unsigned status = 0;
    std::string detail;

    // A position in Settings::servers; unset when none matches.
    std::optional<std::size_t> server;
    // For a sticky server: a hash of its attribute, the same on every node.
    std::uint64_t affinity = 0;
    Charges charges;
    // A charge has `count` or `settle`, so a ReplyMeter must see the reply.
    bool meters_reply = false;
    // A charge settles by the reply's JSON, so Accept-Encoding is not sent on.
    bool reads_reply_body = false;
    // Filled only when EvaluationInput::describe_sender is set; `address` always.
    Sender sender;
};

}  // namespace headgate
