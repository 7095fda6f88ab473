#pragma once

#include <cstddef>
#include <optional>

#include "limit/charges.hpp"
#include "limit/verdict.hpp"

namespace headgate {

enum class UpstreamFailure {
    // No address, a refused or timed-out connection, or a failed TLS handshake.
    connect,
    // No reply's head within `timeouts.upstream`, or a body that stalled.
    timeout,
    // Closed early, or sent what is not HTTP.
    broken,
};

struct FinishedRequest {
    // A position in Settings::servers; unset when none matched.
    std::optional<std::size_t> server;
    // 499 when the client left before a reply began.
    unsigned status = 0;
    // From the request's head to the end of its reply.
    Duration duration{};
    // From sending the request to the upstream's head; unset when there was none.
    std::optional<Duration> upstream_latency;
};

// One worker's way to the metrics, for one set of rules. It is used and destroyed on that worker's thread.
class Recorder {
public:
    virtual ~Recorder() = default;
    virtual void on_verdict(const Charges& charges, const Verdict& verdict, Instant now) = 0;
    virtual void on_upstream_failure(std::size_t server, UpstreamFailure failure) = 0;
    virtual void on_finished(const FinishedRequest& request) = 0;
};

}  // namespace headgate
