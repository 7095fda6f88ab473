#include "replay/line_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <system_error>

#include "base/bad_input.hpp"

namespace headgate {
namespace {

constexpr unsigned read_block = 1 << 16;

}  // namespace

LineReader::LineReader(const std::string& path)
    : name_{path == "-" ? "standard input" : path}, file_{nullptr, gzclose} {
    const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        throw BadInput{"cannot read {}: {}; check the path", name_, std::generic_category().message(errno)};
    if (struct stat status{}; fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        size_ = static_cast<std::uint64_t>(status.st_size);
    }
    file_.reset(gzdopen(descriptor, "rb"));
    if (!file_) throw std::bad_alloc{};
}

std::uint64_t LineReader::position() const {
    return file_ ? static_cast<std::uint64_t>(std::max<z_off_t>(gzoffset(file_.get()), 0)) : size_;
}

std::optional<std::string_view> LineReader::next() {
    while (true) {
        const std::size_t end = buffer_.find(line_end_, consumed_);
        const bool is_whole = end != std::string::npos;
        if (!is_whole && buffer_.size() - consumed_ < max_line && fill()) continue;
        if (!is_whole && consumed_ == buffer_.size()) return std::nullopt;
        std::string_view line = std::string_view{buffer_}.substr(consumed_, end - consumed_);
        consumed_ += line.size() + (is_whole ? 1 : 0);
        if (std::exchange(is_in_long_line_, !is_whole)) continue;
        // Files that were joined have a byte order mark where each began.
        if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
        while (line.ends_with('\r')) line.remove_suffix(1);
        return line.substr(0, max_line);
    }
}

bool LineReader::fill() {
    if (!file_) return false;
    buffer_.erase(0, std::exchange(consumed_, 0));
    const std::size_t kept = buffer_.size();
    buffer_.resize(kept + read_block);
    const int count = gzread(file_.get(), buffer_.data() + kept, read_block);
    buffer_.resize(kept + static_cast<std::size_t>(std::max(count, 0)));
    if (count > 0) {
        if (!std::exchange(has_begun_, true)) check_beginning();
        return true;
    }
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (error == Z_ERRNO) throw BadInput{"cannot read {}: {}", name_, std::generic_category().message(errno)};
    if (error != Z_OK && error != Z_BUF_ERROR) throw BadInput{"{} is a damaged gzip file; fetch it again", name_};
    was_cut_short_ = error == Z_BUF_ERROR;
    file_.reset();
    return false;
}

void LineReader::check_beginning() {
    if (buffer_.starts_with("\xFF\xFE") || buffer_.starts_with("\xFE\xFF")) {
        throw BadInput{"{} is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`", name_};
    }
    for (const std::string_view signature : {"PK\x03\x04", "BZh",
                                             "\xFD"
                                             "7zXZ",
                                             "\x28\xB5\x2F\xFD"}) {
        if (buffer_.starts_with(signature)) {
            throw BadInput{"{} is compressed, but not with gzip; unpack it, or pipe it in and name `-` as the log",
                           name_};
        }
    }
    if (buffer_.find('\n') == std::string::npos && buffer_.find('\r') != std::string::npos) line_end_ = '\r';
}

}  // namespace headgate
