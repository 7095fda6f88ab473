#pragma once

#include <future>
#include <vector>

#include "replay/ordered_log.hpp"

namespace headgate {

// Reads and sorts the next batch of a log on another thread while this one is used.
// Until `next` has returned false, only the log's file names may be asked for directly.
class ReadAhead {
public:
    explicit ReadAhead(OrderedLog& log) : log_{log} { read_coming(); }

    // As OrderedLog's.
    bool next(LogRecord& record);
    [[nodiscard]] std::optional<double> share_read() const { return current_.share_read; }

private:
    struct Batch {
        std::vector<LogRecord> records;
        std::size_t size = 0;
        bool is_last = false;
        std::optional<double> share_read;
    };

    void read_coming();

    OrderedLog& log_;
    Batch current_;
    std::size_t position_ = 0;
    Batch coming_;
    // Last, so that its destructor waits for the thread before the batch goes.
    std::future<void> reading_;
};

}  // namespace headgate
