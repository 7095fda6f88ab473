#include "accounts/usage_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "accounts/random_text.hpp"
#include "base/service_thread.hpp"
#include "base/text.hpp"

namespace headgate {
namespace {

// Leaves more than half of the second that `kill -9` may lose for the write itself.
constexpr Duration collect_interval = std::chrono::milliseconds{400};
constexpr std::size_t max_batch_bytes = 1 << 20;
constexpr std::size_t alerts_per_transaction = 200;

std::int64_t requests_in(const UsageCounts& counts) {
    return counts.requests + counts.refused;
}

std::string describe_lost_usage(std::string_view series, const UsageCounts& counts) {
    const std::string_view limit = series.substr(0, series.rfind(' '));
    const bool is_money = series.ends_with(unit_name(Unit::dollars));
    return fmt::format("usage of `{}` is lost: {} requests, {} refused, {} {}", limit, counts.requests, counts.refused,
                       format_amount(counts.units, is_money ? Unit::dollars : Unit::count),
                       is_money ? "dollars" : "units");
}

}  // namespace

UsageWriter::UsageWriter(const DatabaseSettings& settings, const Clock& clock, Log& log, Bounds bounds)
    : clock_{clock},
      log_{log},
      bounds_{bounds},
      writer_{random_text()},
      database_{"db-usage", settings, {}, {}, {}},
      collector_{start_service_thread("usage", [this] { collect_regularly(); })} {}

UsageWriter::~UsageWriter() {
    {
        const std::lock_guard lock{mutex_};
        is_stopping_ = true;
    }
    stopping_.notify_one();
    collector_.join();
}

std::shared_ptr<UsageBuffer> UsageWriter::open() {
    const std::lock_guard lock{mutex_};
    return buffers_.emplace_back(std::make_shared<UsageBuffer>());
}

void UsageWriter::collect_regularly() {
    std::unique_lock lock{mutex_};
    while (!stopping_.wait_for(lock, collect_interval, [this] { return is_stopping_; })) {
        collect();
        if (is_writing_ || (sums_.empty() && alerts_.empty() && !is_failing_)) continue;
        is_writing_ = true;
        lock.unlock();
        database_.submit({[this](Database& database) { write(database); },
                          [this](const std::string& failure) { note_outcome(failure); }});
        lock.lock();
    }
}

// The mutex is held.
void UsageWriter::collect() {
    const std::int64_t dropped_before = dropped_ + dropped_alerts_;
    std::erase_if(buffers_, [this](const std::shared_ptr<UsageBuffer>& buffer) {
        const bool is_abandoned = buffer.use_count() == 1;
        buffer->take(taken_);
        taken_.for_each([this](std::string_view name, const UsageCounts& counts) {
            (sums_.add(name, counts, bounds_.bytes) ? waiting_ : dropped_) += requests_in(counts);
        });
        dropped_ += requests_in(taken_.dropped);
        for (Alert& alert : taken_.alerts) {
            alerts_.size() < bounds_.alerts ? alerts_.push_back(std::move(alert))
                                            : static_cast<void>(++dropped_alerts_);
        }
        return is_abandoned;
    });
    if (dropped_ + dropped_alerts_ == dropped_before || std::exchange(has_warned_of_dropping_, true)) return;
    log_.error("too much is waiting for the database; usage of further keys and hours, or alerts, are being lost");
}

void UsageWriter::fill_outbox() {
    const std::lock_guard lock{mutex_};
    for (const auto& [name, counts] : sums_) {
        if (outbox_.batches.empty() || outbox_.batches.back().lines.size() >= max_batch_bytes) {
            outbox_.batches.push_back({writer_, ++sequence_});
        }
        append_usage_line(outbox_.batches.back().lines, name, counts);
    }
    sums_.clear();
    in_outbox_ = std::exchange(waiting_, 0);
    outbox_.alerts = std::exchange(alerts_, {});
    // Nodes that lock rows in the same order cannot deadlock.
    std::stable_sort(outbox_.alerts.begin(), outbox_.alerts.end(), [](const Alert& a, const Alert& b) {
        return std::tie(a.limit, a.key, a.threshold) < std::tie(b.limit, b.key, b.threshold);
    });
}

void UsageWriter::send_outbox(Database& database) {
    for (; !outbox_.batches.empty(); outbox_.batches.pop_front()) {
        write_usage_batch(database, outbox_.batches.front(), clock_.now().wall);
    }
    std::vector<Alert>& alerts = outbox_.alerts;
    while (!alerts.empty()) {
        const auto end = alerts.begin() + static_cast<std::ptrdiff_t>(std::min(alerts.size(), alerts_per_transaction));
        database.transact(Database::Transaction::write, [&] {
            std::for_each(alerts.begin(), end, [&](const Alert& alert) { record_alert(database, alert); });
        });
        alerts.erase(alerts.begin(), end);
    }
    const std::lock_guard lock{mutex_};
    in_outbox_ = 0;
}

void UsageWriter::write(Database& database) {
    // First what an earlier attempt left.
    send_outbox(database);
    fill_outbox();
    send_outbox(database);
}

void UsageWriter::note_outcome(const std::string& failure) {
    const std::lock_guard lock{mutex_};
    is_writing_ = false;
    if (failure.empty()) has_warned_of_dropping_ = false;
    if (std::exchange(is_failing_, !failure.empty()) == is_failing_) return;
    if (failure.empty()) return log_.info("the usage that was waiting is written");
    log_.warn(fmt::format("cannot write usage: {}; it waits in memory until the database answers", failure));
}

std::string UsageWriter::flush() {
    {
        const std::lock_guard lock{mutex_};
        collect();
        if (sums_.empty() && alerts_.empty() && !is_writing_ && !is_failing_) return {};
    }
    return database_.run([this](Database& database) { write(database); });
}

bool UsageWriter::finish() {
    {
        const std::lock_guard lock{mutex_};
        is_stopping_ = true;
    }
    const std::string failure = flush();
    const std::lock_guard lock{mutex_};
    if (dropped_ > 0)
        log_.error(fmt::format("the usage of {} requests was lost while the database was away", dropped_));
    if (failure.empty()) return dropped_ == 0;

    log_.error(fmt::format("cannot write the last usage: {}", failure));
    for (const UsageBatch& batch : outbox_.batches) static_cast<void>(sums_.add_lines(batch.lines));
    std::map<std::string_view, UsageCounts> by_series;
    for (const auto& [name, counts] : sums_) by_series[name.substr(0, name.find('\t'))].add(counts);
    for (const auto& [series, counts] : by_series) log_.error(describe_lost_usage(series, counts));
    const std::size_t alerts = alerts_.size() + outbox_.alerts.size();
    if (alerts > 0) log_.error(fmt::format("{} alerts were not recorded; the key's next request raises them", alerts));
    return by_series.empty() && alerts == 0 && dropped_ == 0;
}

void UsageWriter::report(MetricSink& sink) const {
    const std::lock_guard lock{mutex_};
    sink.gauge("headgate_usage_waiting", "Requests whose usage is not yet in the database.", {},
               static_cast<double>(waiting_ + in_outbox_));
    sink.counter("headgate_usage_dropped_total", "Requests whose usage was lost, since too much was waiting.", {},
                 static_cast<double>(dropped_));
}

}  // namespace headgate
