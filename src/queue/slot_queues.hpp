#pragma once

#include <memory>

#include "store/store.hpp"

namespace headgate {

// Adds to any counters the queues of `concurrent` limits and token buckets, and `concurrent: auto`. `inner` goes on
// counting. Where no limit has these, `open` returns the inner store itself.
[[nodiscard]] std::unique_ptr<Counters> with_slot_queues(std::unique_ptr<Counters> inner);

}  // namespace headgate
