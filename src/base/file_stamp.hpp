#pragma once

#include <array>
#include <cstdint>
#include <filesystem>

#include "base/time.hpp"

namespace headgate {

// Tells whether a file has changed, without reading it.
struct FileStamp {
    // Device, inode, size and time of the last write; zeros for what is missing or no regular file.
    std::array<std::int64_t, 4> identity{};
    WallTime changed_at;

    [[nodiscard]] static FileStamp of(const std::filesystem::path& file);
    // The stamp of a file that is about to be read. It is empty if a write just now could leave the stamp the same.
    [[nodiscard]] static FileStamp before_reading(const std::filesystem::path& file);

    [[nodiscard]] bool still_describes(const std::filesystem::path& file) const {
        return *this != FileStamp{} && *this == of(file);
    }

    friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

}  // namespace headgate
