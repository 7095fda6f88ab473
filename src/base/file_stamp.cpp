#include "base/file_stamp.hpp"

#include <sys/stat.h>

namespace headgate {

FileStamp FileStamp::of(const std::filesystem::path& file) {
    struct stat status {};
    if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    const auto since_epoch = [](const timespec& time) {
        return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
    };
    return {{static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino), status.st_size,
             since_epoch(status.st_mtim).count()},
            WallTime{since_epoch(status.st_ctim)}};
}

FileStamp FileStamp::before_reading(const std::filesystem::path& file) {
    using namespace std::chrono_literals;
    const FileStamp stamp = of(file);
    // File times advance by the kernel's tick, or on some file systems by whole seconds.
    const Duration resolution = stamp.changed_at.time_since_epoch() % 1s == 0s ? Duration{2s} : Duration{20ms};
    return SystemClock{}.now().wall - stamp.changed_at < resolution ? FileStamp{} : stamp;
}

}  // namespace headgate
