#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct evp_pkey_st;

namespace headgate {

// A key that verifies tokens. Its kind fixes the algorithm, so a token cannot choose a weaker one.
class SigningKey {
public:
    // Each throws BadInput.
    [[nodiscard]] static SigningKey from_secret(std::string secret);
    // Every public key and certificate in the text.
    [[nodiscard]] static std::vector<SigningKey> from_pem(std::string_view pem);
    // Those keys of an RFC 7517 set that can verify signatures here; at least one.
    [[nodiscard]] static std::vector<SigningKey> from_jwks(std::string_view json);

    // HS256, RS256, ES256 or EdDSA.
    [[nodiscard]] std::string_view algorithm() const { return algorithm_; }
    // Its `kid`, or empty.
    [[nodiscard]] const std::string& id() const { return id_; }
    [[nodiscard]] bool verifies(std::string_view message, std::string_view signature) const;

private:
    SigningKey() = default;
    // Takes `key` over.
    explicit SigningKey(evp_pkey_st* key);

    std::string_view algorithm_;
    std::string id_;
    std::string secret_;
    std::shared_ptr<evp_pkey_st> public_key_;
};

using SigningKeys = std::vector<SigningKey>;

// False unless `text` is the one unpadded base64url spelling of some bytes.
[[nodiscard]] bool decode_base64url(std::string_view text, std::string& bytes);

}  // namespace headgate
