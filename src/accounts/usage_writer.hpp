#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "accounts/database_thread.hpp"
#include "accounts/usage_buffer.hpp"
#include "accounts/usage_tables.hpp"
#include "base/log.hpp"
#include "base/metric_sink.hpp"

namespace headgate {

// Takes usage and alerts from the workers to the database. One thread collects and sums them, and another writes, so
// that the workers' buffers are emptied also while the database hangs. Any thread may call it.
class UsageWriter {
public:
    struct Bounds {
        // For the sums that wait. The batches being written take as much again, at most.
        std::size_t bytes = 64 << 20;
        std::size_t alerts = 100'000;
    };

    UsageWriter(const DatabaseSettings& settings, const Clock& clock, Log& log, Bounds bounds);
    ~UsageWriter();

    // For one worker. It is collected until the worker lets go of it.
    [[nodiscard]] std::shared_ptr<UsageBuffer> open();
    // Waits until all that was recorded before the call is written. Returns the cause if it could not be.
    std::string flush();
    // Flushes for the last time, and logs what is lost. False if anything is, or was earlier.
    bool finish();
    void report(MetricSink& sink) const;

private:
    // What the next attempt sends. A batch never changes once it is numbered, since the database may have it already.
    struct Outbox {
        std::deque<UsageBatch> batches;
        std::vector<Alert> alerts;
    };

    void collect_regularly();
    void collect();
    void fill_outbox();
    void send_outbox(Database& database);
    void write(Database& database);
    void note_outcome(const std::string& failure);

    const Clock& clock_;
    Log& log_;
    Bounds bounds_;
    std::string writer_;

    mutable std::mutex mutex_;
    std::condition_variable stopping_;
    bool is_stopping_ = false;
    std::vector<std::shared_ptr<UsageBuffer>> buffers_;
    UsageBuffer::Contents taken_;
    UsageSums sums_;
    std::vector<Alert> alerts_;
    // The collector has asked for a write, which has not ended.
    bool is_writing_ = false;
    bool is_failing_ = false;
    // Since the last write that succeeded.
    bool has_warned_of_dropping_ = false;
    // Requests, admitted or refused, counted once for each limit.
    std::int64_t waiting_ = 0;
    std::int64_t in_outbox_ = 0;
    std::int64_t dropped_ = 0;
    std::int64_t dropped_alerts_ = 0;

    // These belong to the database's thread.
    Outbox outbox_;
    std::int64_t sequence_ = 0;

    DatabaseThread database_;
    std::thread collector_;
};

}  // namespace headgate
