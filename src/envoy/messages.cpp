#include "envoy/messages.hpp"

#include <fmt/core.h>

namespace headgate::envoy {
namespace {

void require_argument(bool holds, const char* problem) {
    if (!holds) throw CallError{GrpcStatus::invalid_argument, problem};
}

}  // namespace

void RateLimitRequest::clear() {
    domain = {};
    descriptors.clear();
    entries.clear();
    hits_addend = 0;
}

CallDescriptor& RateLimitRequest::add_descriptor() {
    if (descriptors.size() == max_descriptors) {
        throw CallError{GrpcStatus::invalid_argument,
                        fmt::format("a call has at most {} descriptors", max_descriptors)};
    }
    return descriptors.emplace_back(CallDescriptor{.first_entry = entries.size()});
}

DescriptorEntry& RateLimitRequest::add_entry() {
    if (++descriptors.back().entry_count > max_descriptor_entries) {
        throw CallError{GrpcStatus::invalid_argument,
                        fmt::format("a descriptor has at most {} entries", max_descriptor_entries)};
    }
    return entries.emplace_back();
}

void RateLimitRequest::validate() const {
    require_argument(!domain.empty(), "the domain is empty");
    require_argument(!descriptors.empty(), "the call has no descriptors");
    for (const CallDescriptor& descriptor : descriptors) {
        require_argument(descriptor.entry_count > 0, "a descriptor has no entries");
        require_argument(!descriptor.limit || descriptor.limit->unit != TimeUnit::unknown,
                         "a descriptor's limit needs a unit: SECOND, MINUTE, HOUR, DAY, WEEK, MONTH or YEAR");
    }
    for (const DescriptorEntry& entry : entries) require_argument(!entry.key.empty(), "an entry has no key");
}

}  // namespace headgate::envoy
