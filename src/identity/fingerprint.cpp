#include "identity/fingerprint.hpp"

#include <openssl/sha.h>

#include <algorithm>

#include "base/text.hpp"
#include "identity/url_text.hpp"

namespace headgate {

Sha256 sha256(std::string_view bytes) {
    SHA256_CTX context;
    Sha256 digest;
    SHA256_Init(&context);
    SHA256_Update(&context, bytes.data(), bytes.size());
    SHA256_Final(digest.data(), &context);
    return digest;
}

Fingerprint Fingerprint::of(std::string_view credential) {
    Fingerprint fingerprint;
    std::copy_n(sha256(credential).begin(), fingerprint.bytes_.size(), fingerprint.bytes_.begin());
    return fingerprint;
}

std::optional<Fingerprint> Fingerprint::parse(std::string_view text) {
    if (!starts_with_ignoring_case(text, prefix)) return std::nullopt;
    text.remove_prefix(prefix.size());
    Fingerprint fingerprint;
    if (text.size() != 2 * fingerprint.bytes_.size() && text.size() != 2 * Sha256{}.size()) return std::nullopt;
    if (!std::all_of(text.begin(), text.end(), [](char c) { return hex_value(c) >= 0; })) return std::nullopt;
    for (std::size_t i = 0; i < fingerprint.bytes_.size(); ++i) {
        fingerprint.bytes_[i] = static_cast<std::uint8_t>(hex_value(text[2 * i]) * 16 + hex_value(text[2 * i + 1]));
    }
    return fingerprint;
}

void Fingerprint::append_to(std::string& out) const {
    std::array<char, prefix.size() + 2 * sizeof bytes_> text;
    char* end = std::copy(prefix.begin(), prefix.end(), text.data());
    for (std::size_t i = 0; i < bytes_.size(); i += 4, end += Word::size) {
        Word::hex_digits_of(boost::endian::load_big_u32(&bytes_[i])).write_to(end);
    }
    out.append(text.data(), text.size());
}

std::string Fingerprint::to_string() const {
    std::string text;
    append_to(text);
    return text;
}

}  // namespace headgate
