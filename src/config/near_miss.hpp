#pragma once

#include <span>
#include <string>
#include <string_view>

namespace headgate {

// "did you mean `X`?" if one of `known` is close to `word`; else "use a, b or c".
[[nodiscard]] std::string advise_choice(std::string_view word, std::span<const std::string_view> known);

// `a, b or c`, with `conjunction` for "or".
[[nodiscard]] std::string join_words(std::span<const std::string> words, std::string_view conjunction);

}  // namespace headgate
