#include "base/text_file.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/bad_input.hpp"

namespace headgate {
namespace {

std::string from_utf16(std::string& bytes, const std::filesystem::path& file) {
    std::string text(bytes.size() * 3 / 2, '\0');
    char* in = bytes.data();
    char* out = text.data();
    std::size_t in_left = bytes.size();
    std::size_t out_left = text.size();
    if (iconv_t converter = iconv_open("UTF-8", "UTF-16"); reinterpret_cast<std::intptr_t>(converter) != -1) {
        iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    if (in_left != 0) throw BadInput{"cannot read {} as UTF-16; save it as UTF-8", file.string()};
    text.resize(text.size() - out_left);
    return text;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& file, std::size_t max_mebibytes) {
    std::ifstream stream{file, std::ios::binary};
    const auto too_large = [&] {
        return BadInput{"{} is larger than {} MiB; check that it is the right file", file.string(), max_mebibytes};
    };
    std::string text;
    // A pipe has no size, and a file may grow.
    std::error_code no_size;
    if (const std::uintmax_t size = std::filesystem::file_size(file, no_size); !no_size) {
        if (size > max_mebibytes << 20) throw too_large();
        text.reserve(size);
    }
    std::array<char, 65536> block;
    while (stream.read(block.data(), block.size()) || stream.gcount() > 0) {
        text.append(block.data(), static_cast<std::size_t>(stream.gcount()));
        if (text.size() > max_mebibytes << 20) throw too_large();
    }
    if (!stream.eof()) {
        throw BadInput{"cannot read {}: {}; check the path and its permissions", file.string(),
                       std::generic_category().message(errno)};
    }
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = from_utf16(text, file);
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    if (text.find('\0') != std::string::npos) throw BadInput{"{} is not text; save it as UTF-8", file.string()};
    return text;
}

}  // namespace headgate
