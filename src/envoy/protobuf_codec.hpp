#pragma once

#include <string>
#include <string_view>

#include "envoy/messages.hpp"

namespace headgate::envoy {

// `request` points into `message`. Unknown fields are skipped. Throws CallError.
void decode_protobuf(std::string_view message, RateLimitRequest& request);
void append_protobuf(std::string& out, const RateLimitResponse& response);

// The `service` of a grpc.health.v1.HealthCheckRequest. Throws CallError.
[[nodiscard]] std::string_view decode_health_check(std::string_view message);
// A HealthCheckResponse that says SERVING.
void append_serving(std::string& out);

}  // namespace headgate::envoy
