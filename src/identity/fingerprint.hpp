#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headgate {

using Sha256 = std::array<std::uint8_t, 32>;

[[nodiscard]] Sha256 sha256(std::string_view bytes);

// Stands for a credential wherever one would be shown or kept: the first 96 bits of its SHA-256.
class Fingerprint {
public:
    static constexpr std::string_view prefix = "sha256:";

    [[nodiscard]] static Fingerprint of(std::string_view credential);
    // `sha256:` and either the 24 digits that logs show or all 64.
    [[nodiscard]] static std::optional<Fingerprint> parse(std::string_view text);

    void append_to(std::string& out) const;
    [[nodiscard]] std::string to_string() const;

    friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
    template <class Hasher>
    friend Hasher AbslHashValue(Hasher hasher, const Fingerprint& fingerprint) {
        return Hasher::combine_contiguous(std::move(hasher), fingerprint.bytes_.data(), fingerprint.bytes_.size());
    }

private:
    std::array<std::uint8_t, 12> bytes_{};
};

}  // namespace headgate
