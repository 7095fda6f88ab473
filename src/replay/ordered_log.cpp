#include "replay/ordered_log.hpp"

#include <algorithm>
#include <tuple>

#include "base/bad_input.hpp"
#include "base/text.hpp"

namespace headgate {
namespace {

// One line with a wrong date must not make all that follow it late.
constexpr Duration longest_believed_leap = std::chrono::hours{24};
// A file is given up if this many lines at its start cannot be read.
constexpr std::uint64_t max_lines_before_readable = 100'000;

}  // namespace

void OrderedLog::Source::note_time(WallTime time) {
    const bool is_first = newest == WallTime::min();
    if (!is_first && time - newest <= longest_believed_leap) {
        newest = std::max(newest, time);
        leap.reset();
        return;
    }
    if (leap) newest = std::min(*leap, time);
    leap = time;
}

OrderedLog::OrderedLog(const std::vector<std::string>& paths, bool keeps_combined_fields, std::size_t max_held_bytes)
    : parser_{keeps_combined_fields}, max_held_bytes_{max_held_bytes} {
    if (std::count(paths.begin(), paths.end(), "-") > 1)
        throw BadInput{"standard input can be read once; name `-` once"};
    for (const std::string& path : paths)
        sources_.push_back({LineReader{path}, static_cast<std::uint32_t>(sources_.size())});
    for (Source& source : sources_) open_.push_back(&source);
}

std::optional<double> OrderedLog::share_read() const {
    double read = 0;
    double total = 0;
    for (const Source& source : sources_) {
        if (source.lines.size() == 0 && source.line > 0) return std::nullopt;
        read += static_cast<double>(source.lines.position());
        total += static_cast<double>(source.lines.size());
    }
    return total > 0 ? std::optional{std::min(read / total, 1.0)} : std::nullopt;
}

void OrderedLog::look_ahead(std::size_t most, const std::function<bool(const LogRecord&)>& inspect) {
    while (most > 0 && !open_.empty() && held_bytes_ <= max_held_bytes_) {
        const LogRecord* record = read_one();
        if (record == nullptr) continue;
        if (!inspect(*record)) return;
        --most;
    }
}

bool OrderedLog::next(LogRecord& record) {
    while (released_.empty()) {
        if (can_release()) {
            release_earliest_second();
            break;
        }
        if (!open_.empty()) {
            read_one();
            continue;
        }
        if (released_until_ != WallTime::min()) return false;
        throw BadInput{"{} is empty; expected JSON lines with a `time`, or a log in the common or combined format",
                       sources_.size() == 1 ? file_name(0) : "every log"};
    }
    LogRecord& earliest = *spare_.emplace_back(std::move(released_.back().record));
    released_.pop_back();
    held_bytes_ -= earliest.footprint();
    std::swap(record, earliest);
    earliest.prefetch_text();
    return true;
}

bool OrderedLog::can_release() const {
    if (waiting_.empty()) return false;
    if (open_.empty() || held_bytes_ > max_held_bytes_) return true;
    return waiting_.begin()->first + std::chrono::seconds{1} <= open_.front()->horizon();
}

void OrderedLog::release_earliest_second() {
    released_ = std::move(waiting_.extract(waiting_.begin()).mapped());
    std::sort(released_.begin(), released_.end(), [](const Held& a, const Held& b) {
        return std::tie(a.time, a.file, a.line) > std::tie(b.time, b.file, b.line);
    });
    released_until_ = released_.front().time;
    for (const Held& held : released_) held.record->prefetch();
}

const LogRecord* OrderedLog::read_one() {
    const auto is_ahead = [](const Source* a, const Source* b) { return a->newest > b->newest; };
    std::pop_heap(open_.begin(), open_.end(), is_ahead);
    Source& source = *open_.back();
    if (spare_.empty()) spare_.push_back(std::make_unique<LogRecord>());
    if (!read_record(source, *spare_.back())) {
        open_.pop_back();
        return nullptr;
    }
    const LogRecord* record = spare_.back().get();
    const bool is_late = record->time < source.horizon();
    source.note_time(record->time);
    std::push_heap(open_.begin(), open_.end(), is_ahead);
    if (is_late || record->time < released_until_) {
        skip(flaws_.late, source,
             is_late ? "it is over five minutes out of order" : "it is out of order in a very dense log");
        return nullptr;
    }
    hold(std::move(spare_.back()));
    spare_.pop_back();
    return record;
}

bool OrderedLog::read_record(Source& source, LogRecord& record) {
    while (const auto line = source.lines.next()) {
        ++source.line;
        if (trim(*line).empty()) continue;
        const std::string_view problem =
            line->size() < LineReader::max_line ? parser_.parse(*line, record) : "it is 1 MiB long or more";
        if (problem.empty()) {
            record.file = source.number;
            record.line = source.line;
            return source.has_readable_line = true;
        }
        skip(flaws_.unreadable, source, problem);
        if (source.first_problem.empty()) source.first_problem = fmt::format("line {}: {}", source.line, problem);
        if (!source.has_readable_line && source.line >= max_lines_before_readable) break;
    }
    if (source.lines.was_cut_short()) flaws_.cut_short.push_back(source.lines.name());
    // An empty file is fine among others: logs are rotated whether or not anyone came.
    if (source.has_readable_line || source.first_problem.empty()) return false;
    throw BadInput{
        "{} has no readable line ({}); expected JSON lines with a `time`, or a log in the common or combined "
        "format: 192.0.2.1 - - [02/Jan/2030:03:04:05 +0000] \"GET / HTTP/1.1\" 200 512",
        source.lines.name(), source.first_problem};
}

void OrderedLog::skip(SkippedLines& kind, const Source& source, std::string_view why) {
    if (kind.count++ < SkippedLines::max_examples) {
        kind.examples.push_back(fmt::format("{}:{}: {}", source.lines.name(), source.line, why));
    }
}

void OrderedLog::hold(std::unique_ptr<LogRecord> record) {
    held_bytes_ += record->footprint();
    std::vector<Held>& second = waiting_[std::chrono::floor<std::chrono::seconds>(record->time)];
    second.push_back({record->time, record->file, record->line, std::move(record)});
}

}  // namespace headgate
