#include "llm/inflater.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>

#include "base/text.hpp"

namespace headgate::llm {

Coding content_coding(const Fields& fields) {
    Coding coding = Coding::identity;
    for (const Field& field : fields) {
        if (!equals_ignoring_case(field.name, "content-encoding")) continue;
        if (field.value.empty() || equals_ignoring_case(field.value, "identity")) continue;
        const bool is_zlib = list_contains("gzip,x-gzip,deflate", field.value);
        coding = is_zlib && coding == Coding::identity ? Coding::zlib : Coding::unknown;
    }
    return coding;
}

Inflater::Inflater(std::uint64_t max_size)
    : stream_{new z_stream{},
              [](z_stream* stream) {
                  inflateEnd(stream);
                  delete stream;
              }},
      max_size_{max_size} {
    constexpr int either_header = 32;
    has_failed_ = inflateInit2(stream_.get(), MAX_WBITS + either_header) != Z_OK;
}

bool Inflater::feed(std::string_view piece, const std::function<void(std::string_view)>& read) {
    stream_->next_in = reinterpret_cast<const Bytef*>(piece.data());
    stream_->avail_in = static_cast<uInt>(piece.size());
    std::array<char, 16384> text;
    while (!has_failed_) {
        stream_->next_out = reinterpret_cast<Bytef*>(text.data());
        stream_->avail_out = text.size();
        const int result = inflate(stream_.get(), Z_NO_FLUSH);
        read({text.data(), text.size() - stream_->avail_out});
        const bool is_sound =
            result == Z_OK || (stream_->avail_in == 0 && (result == Z_STREAM_END || result == Z_BUF_ERROR));
        has_failed_ = !is_sound || stream_->total_out > max_size_;
        if (stream_->avail_in == 0 && stream_->avail_out > 0) break;
    }
    return !has_failed_;
}

}  // namespace headgate::llm
