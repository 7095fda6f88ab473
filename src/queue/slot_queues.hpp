#pragma once

#include <memory>

#include "store/store.hpp"

namespace headgate {

// Adds to any counters what a `concurrent` limit's `queue`, `fair` and `auto` ask for. `inner` goes on counting the
// slots. Where no limit asks for these, `open` returns the inner store itself.
[[nodiscard]] std::unique_ptr<Counters> with_slot_queues(std::unique_ptr<Counters> inner);

}  // namespace headgate
