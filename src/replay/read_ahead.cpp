#include "replay/read_ahead.hpp"

namespace headgate {
namespace {

constexpr std::size_t records_in_batch = 8192;
constexpr std::size_t records_prefetched = 4;
constexpr std::size_t max_batch_bytes = 16 << 20;

}  // namespace

bool ReadAhead::next(LogRecord& record) {
    while (position_ == current_.size) {
        if (current_.is_last) return false;
        reading_.get();
        std::swap(current_, coming_);
        position_ = 0;
        if (!current_.is_last) read_coming();
    }
    std::swap(record, current_.records[position_++]);
    if (position_ + records_prefetched < current_.size)
        current_.records[position_ + records_prefetched].prefetch_text();
    return true;
}

void ReadAhead::read_coming() {
    reading_ = std::async(std::launch::async, [this] {
        coming_.records.resize(records_in_batch);
        // Counted apart from the batch, which shares a cache line with what the other thread is using.
        std::size_t size = 0;
        bool has_more = true;
        for (std::size_t bytes = 0; size < records_in_batch && bytes < max_batch_bytes; ++size) {
            has_more = log_.next(coming_.records[size]);
            if (!has_more) break;
            bytes += coming_.records[size].footprint();
        }
        coming_.size = size;
        coming_.is_last = !has_more;
        coming_.share_read = log_.share_read();
    });
}

}  // namespace headgate
