#include "support/files.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace headgate::test {

TempFolder::TempFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "headgate-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error{"cannot make " + pattern};
    path_ = pattern;
}

TempFolder::~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempFolder::write(const std::string& name, std::string_view content) const {
    std::filesystem::path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream{file, std::ios::binary} << content;
    return file;
}

std::string read_file(const std::filesystem::path& file) {
    std::ostringstream content;
    content << std::ifstream{file, std::ios::binary}.rdbuf();
    return content.str();
}

std::filesystem::path source_path(const std::string& relative) {
    return std::filesystem::path{HEADGATE_SOURCE_DIR} / relative;
}

std::optional<std::filesystem::path> outside_data(const std::string& relative) {
    std::filesystem::path file = source_path("../shared/data/" + relative);
    if (!std::filesystem::exists(file)) return std::nullopt;
    return file;
}

}  // namespace headgate::test
