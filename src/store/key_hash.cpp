#include "store/key_hash.hpp"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <system_error>

namespace headgate {
namespace {

// State files hold members of this width, so it cannot change.
constexpr Units member_mask = (Units{1} << 42) - 1;

}  // namespace

KeyHasher::KeyHasher() {
    if (::getentropy(secret_.data(), secret_.size()) != 0) {
        throw std::system_error{errno, std::generic_category(), "cannot get random bytes"};
    }
}

KeyHasher::Bits KeyHasher::bits(std::string_view text) const {
    const XXH128_hash_t hash = XXH3_128bits_withSecret(text.data(), text.size(), secret_.data(), secret_.size());
    return {hash.low64, hash.high64};
}

Units KeyHasher::member(std::string_view text) const {
    const KeyHash hash = key(text);
    return std::max<Units>(1, (Units{hash.route >> 1} << 32 | hash.place) & member_mask);
}

}  // namespace headgate
