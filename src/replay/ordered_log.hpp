#pragma once

#include <bitset>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "replay/line_reader.hpp"
#include "replay/log_parser.hpp"

namespace headgate {

// Lines that were left out.
struct SkippedLines {
    static constexpr std::size_t max_examples = 5;

    std::uint64_t count = 0;
    // The first few, each `FILE:LINE: why`.
    std::vector<std::string> examples;
};

struct LogFlaws {
    SkippedLines unreadable;
    SkippedLines late;
    // Names of compressed files that end in the middle.
    std::vector<std::string> cut_short;
    // Those of `--field` at which no line had a value.
    std::vector<std::string> unfound_pointers;
    // Requests that a balancer forwarded, and that counted as its own since it is not trusted.
    std::uint64_t from_balancers = 0;
    // Requests that a limit would count by address, and that have none.
    std::uint64_t without_client = 0;
};

// The formats in which lines were read.
struct LogFormats {
    // By LogFormat.
    std::bitset<log_format_names.size()> seen;
    bool is_wrapped = false;
};

// The requests of several logs, in the order of their times.
class OrderedLog {
public:
    static constexpr Duration max_disorder = std::chrono::minutes{5};
    // A log too dense for this is put in order over less than `max_disorder`.
    static constexpr std::size_t default_max_held_bytes = 128 << 20;

    // Throws BadInput, as `next` and `look_ahead` do for a file that cannot be read or has no readable line.
    OrderedLog(const std::vector<std::string>& paths, const LogReading& reading,
               std::size_t max_held_bytes = default_max_held_bytes);

    // Before the first `next`: shows `inspect` the coming records, until it returns false or `most` have been shown.
    void look_ahead(std::size_t most, const std::function<bool(const LogRecord&)>& inspect);
    // Exchanges `record` for the next one. False at the end.
    bool next(LogRecord& record);

    [[nodiscard]] LogFlaws flaws() const;
    [[nodiscard]] const LogFormats& formats() const { return formats_; }
    [[nodiscard]] std::size_t file_count() const { return sources_.size(); }
    [[nodiscard]] const std::string& file_name(std::size_t file) const { return sources_[file].lines.name(); }
    // From 0 to 1; unset where a size is not known.
    [[nodiscard]] std::optional<double> share_read() const;

private:
    struct Source {
        LineReader lines;
        std::uint32_t number = 0;
        std::uint64_t line = 0;
        bool has_readable_line = false;
        std::string first_problem;
        bool has_ended = false;
        // The latest time that is believed.
        WallTime newest = WallTime::min();
        // Lines that were read early, to see whether they bear out a leap in time.
        std::list<LogRecord> upcoming;

        // Nothing older is taken from it any more.
        [[nodiscard]] WallTime horizon() const { return newest == WallTime::min() ? newest : newest - max_disorder; }
    };
    struct Held {
        WallTime time;
        std::uint32_t file;
        std::uint64_t line;
        std::unique_ptr<LogRecord> record;
    };

    // From the source that is furthest behind. Null when that gave none.
    const LogRecord* read_one();
    bool read_record(Source& source, LogRecord& record);
    bool read_line(Source& source, LogRecord& record);
    // Whether most of the lines that follow would be late after one of this time.
    bool is_ahead_of_what_follows(Source& source, WallTime time);
    void skip(SkippedLines& kind, const Source& source, std::uint64_t line, std::string_view why);
    void hold(std::unique_ptr<LogRecord> record);
    [[nodiscard]] bool can_release() const;
    void release_earliest_second();

    LogParser parser_;
    std::deque<Source> sources_;
    // Those with lines left, as a heap with the one furthest behind on top.
    std::vector<Source*> open_;
    // By second, each sorted only when its turn comes; one heap of them all would miss the cache at every level.
    std::map<std::chrono::sys_seconds, std::vector<Held>> waiting_;
    // The earliest last.
    std::vector<Held> released_;
    std::size_t held_bytes_ = 0;
    std::size_t max_held_bytes_;
    std::vector<std::unique_ptr<LogRecord>> spare_;
    WallTime released_until_ = WallTime::min();
    LogFlaws flaws_;
    LogFormats formats_;
};

}  // namespace headgate
