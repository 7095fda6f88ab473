#include "app/open_counters.hpp"

#include <stdexcept>

#include "store/memory_counters.hpp"

namespace headgate {

std::unique_ptr<Counters> open_counters(const StoreSettings& store, EventLoop& /*control*/,
                                        const std::vector<EventLoop*>& /*workers*/, Log& /*log*/) {
    if (store.file || store.redis) throw std::runtime_error{"this build keeps its counters in memory only"};
    return make_memory_counters();
}

}  // namespace headgate
