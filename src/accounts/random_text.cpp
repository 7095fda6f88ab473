#include "accounts/random_text.hpp"

#include <fmt/format.h>
#include <openssl/rand.h>

#include <array>
#include <stdexcept>

namespace headgate {

std::string random_text() {
    std::array<unsigned char, 24> bytes{};
    if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw std::runtime_error{"the system gave no random bytes"};
    return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace headgate
