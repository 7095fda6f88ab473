#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace headgate::test {

// A new folder, removed with all it holds.
class TempFolder {
public:
    TempFolder();
    TempFolder(const TempFolder&) = delete;
    TempFolder& operator=(const TempFolder&) = delete;
    ~TempFolder();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    std::filesystem::path write(const std::string& name, std::string_view content) const;

private:
    std::filesystem::path path_;
};

[[nodiscard]] std::string read_file(const std::filesystem::path& file);
// A file of this repository.
[[nodiscard]] std::filesystem::path source_path(const std::string& relative);
// A file of the outside data in ../shared/data. Where it is absent, a test skips.
[[nodiscard]] std::optional<std::filesystem::path> outside_data(const std::string& relative);

}  // namespace headgate::test
