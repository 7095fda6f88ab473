#pragma once

#include <memory>

#include "store/local_counters.hpp"

namespace headgate {

// Counters in this process's memory. They read no clock of their own, and every callback runs inline.
[[nodiscard]] std::unique_ptr<LocalCounters> make_memory_counters();

}  // namespace headgate
