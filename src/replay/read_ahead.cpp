#include "replay/read_ahead.hpp"

namespace headgate {
namespace {

constexpr std::size_t records_in_batch = 4096;
constexpr std::size_t records_prefetched = 4;
constexpr std::size_t max_batch_bytes = 2 << 20;

}  // namespace

ReadAhead::~ReadAhead() {
    {
        const std::lock_guard lock{mutex_};
        stopping_ = true;
    }
    changed_.notify_all();
    reader_.join();
}

bool ReadAhead::next(LogRecord& record) {
    while (position_ == current_->size) {
        if (current_->failure) std::rethrow_exception(current_->failure);
        if (current_->is_last) return false;
        std::unique_lock lock{mutex_};
        ++used_;
        changed_.notify_all();
        changed_.wait(lock, [this] { return used_ < filled_; });
        current_ = &batches_[used_ % batches_.size()];
        position_ = 0;
    }
    std::vector<LogRecord>& records = current_->records;
    std::swap(record, records[position_++]);
    if (position_ + 2 * records_prefetched < current_->size) {
        records[position_ + 2 * records_prefetched].prefetch();
        records[position_ + records_prefetched].prefetch_text();
    }
    return true;
}

void ReadAhead::read_all() {
    std::unique_lock lock{mutex_};
    for (bool has_more = true; has_more;) {
        changed_.wait(lock, [this] { return stopping_ || filled_ < used_ + batches_.size(); });
        if (stopping_) return;
        Batch& batch = batches_[filled_ % batches_.size()];
        lock.unlock();
        fill(batch);
        has_more = !batch.is_last;
        lock.lock();
        ++filled_;
        changed_.notify_all();
    }
}

void ReadAhead::fill(Batch& batch) {
    batch.size = 0;
    try {
        batch.records.resize(records_in_batch);
        for (std::size_t bytes = 0; batch.size < records_in_batch && bytes < max_batch_bytes; ++batch.size) {
            if (batch.size + records_prefetched < records_in_batch)
                batch.records[batch.size + records_prefetched].prefetch();
            batch.is_last = !log_.next(batch.records[batch.size]);
            if (batch.is_last) break;
            bytes += batch.records[batch.size].footprint();
        }
        batch.share_read = log_.share_read();
    } catch (...) {
        batch.failure = std::current_exception();
        batch.is_last = true;
    }
}

}  // namespace headgate
