#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct gzFile_s;

namespace headgate {

// The lines of a file, plain or gzip.
class LineReader {
public:
    // Of a longer line only this much is returned.
    static constexpr std::size_t max_line = 1 << 20;

    // `-` is standard input. Throws BadInput.
    explicit LineReader(const std::string& path);

    // Without its end, and valid until the next call. Throws BadInput if the file cannot be read.
    [[nodiscard]] std::optional<std::string_view> next();

    [[nodiscard]] const std::string& name() const { return name_; }
    // The compressed data ended in the middle.
    [[nodiscard]] bool was_cut_short() const { return was_cut_short_; }
    // In the file's own bytes; the size of a pipe is 0.
    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t position() const;

private:
    // False at the end of the file.
    bool fill();
    void check_beginning();

    std::string name_;
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
    std::uint64_t size_ = 0;
    std::string buffer_;
    std::size_t consumed_ = 0;
    char line_end_ = '\n';
    bool has_begun_ = false;
    bool is_in_long_line_ = false;
    bool was_cut_short_ = false;
};

}  // namespace headgate
