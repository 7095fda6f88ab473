#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "message/head.hpp"

struct z_stream_s;

namespace headgate::llm {

enum class Coding { identity, zlib, unknown };

// By Content-Encoding. `zlib` stands for gzip and deflate.
[[nodiscard]] Coding content_coding(const Fields& fields);

// Decompresses a body that comes in pieces, only to read it.
class Inflater {
public:
    explicit Inflater(std::uint64_t max_size);

    // False once the data is corrupt, goes on past its end, or comes to more than `max_size`.
    bool feed(std::string_view piece, const std::function<void(std::string_view)>& read);

private:
    std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
    std::uint64_t max_size_;
    bool has_failed_ = false;
};

}  // namespace headgate::llm
