#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "replay/ordered_log.hpp"

namespace headgate {

// Reads and sorts the next batches of a log on another thread while this one is used.
// Until `next` has returned false, only the log's file names may be asked for directly.
class ReadAhead {
public:
    explicit ReadAhead(OrderedLog& log) : log_{log}, reader_{[this] { read_all(); }} {}
    ~ReadAhead();

    // As OrderedLog's.
    bool next(LogRecord& record);
    [[nodiscard]] std::optional<double> share_read() const { return current_->share_read; }

private:
    struct alignas(64) Batch {
        std::vector<LogRecord> records;
        std::size_t size = 0;
        bool is_last = false;
        std::optional<double> share_read;
        std::exception_ptr failure;
    };

    void read_all();
    void fill(Batch& batch);

    OrderedLog& log_;
    // A long ring: at a gap in a log the sorter lets five minutes go at once, and then nothing until it has five more.
    std::array<Batch, 32> batches_;
    std::mutex mutex_;
    std::condition_variable changed_;
    // Counted from the start. The batch in use is number `used_`; number 0 is empty.
    std::size_t filled_ = 1;
    std::size_t used_ = 0;
    bool stopping_ = false;
    Batch* current_ = batches_.data();
    std::size_t position_ = 0;
    std::thread reader_;
};

}  // namespace headgate
