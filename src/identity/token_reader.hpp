#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "identity/attribute.hpp"
#include "identity/fingerprint.hpp"

namespace headgate {

class KeyRing;

// `clients.jwt`.
struct TokenPolicy {
    std::shared_ptr<KeyRing> keys;
    // Any one of each will do; none listed asks for none.
    std::vector<std::string> issuers;
    std::vector<std::string> audiences;
    std::vector<Attribute> sources;
};

struct Claim {
    // Of its `claim:` attribute. A list gives several claims with one slot.
    std::size_t slot = 0;
    std::string value;
};

struct TokenReading {
    // Null when the token is not valid. Valid until the next reading.
    const std::vector<Claim>* claims = nullptr;
    // Why not, to follow "the token".
    std::string_view problem;
};

// Verifies JWTs for one thread, and remembers the genuine ones so that each signature is checked once.
class TokenReader {
public:
    static constexpr std::size_t max_token = 16384;
    static constexpr std::size_t max_cached = 65536;

    // Only the claims in `attributes` are kept. Both outlive the reader.
    TokenReader(const TokenPolicy& policy, const AttributeTable& attributes)
        : policy_{policy}, attributes_{attributes} {}

    [[nodiscard]] TokenReading read(std::string_view token, WallTime now);
    [[nodiscard]] std::size_t cached() const { return cache_.size(); }

private:
    struct Verified {
        // Unix time in seconds, which tokens may give with a fraction.
        double not_before = 0;
        double expires = 0;
        std::vector<Claim> claims;
    };

    // Returns the problem, or nothing.
    std::string_view verify(std::string_view token, Verified& verified) const;
    void make_room(const Sha256& newcomer);

    const TokenPolicy& policy_;
    const AttributeTable& attributes_;
    std::uint64_t key_edition_ = 0;
    absl::flat_hash_map<Sha256, Verified> cache_;
    // The cache's keys, so that one can be drawn by lot.
    std::vector<Sha256> residents_;
};

}  // namespace headgate
