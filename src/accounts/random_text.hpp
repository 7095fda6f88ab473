#pragma once

#include <string>

namespace headgate {

// 48 hexadecimal digits that nobody can guess: for keys and ids.
[[nodiscard]] std::string random_text();

}  // namespace headgate
