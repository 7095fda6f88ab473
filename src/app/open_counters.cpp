#include "app/open_counters.hpp"

#include "redis/redis_counters.hpp"
#include "store/memory_counters.hpp"

namespace headgate {

std::unique_ptr<LocalCounters> open_counters(const StoreSettings& store, EventLoop& control,
                                             const std::vector<EventLoop*>& workers, Log& log, CountersFrom origin) {
    if (store.redis) return make_redis_counters(*store.redis, control, workers, log);
    if (store.file) return make_file_counters(*store.file, control, log, origin);
    return make_memory_counters();
}

}  // namespace headgate
