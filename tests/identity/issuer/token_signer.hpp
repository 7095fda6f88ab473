#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_pkey_st;

namespace headgate::test {

// An issuer of JWTs with a key of its own.
class TokenSigner {
public:
    // HS256, RS256, ES256 or EdDSA.
    explicit TokenSigner(std::string algorithm, std::string key_id = {});

    [[nodiscard]] std::string sign(std::string_view claims) const;
    [[nodiscard]] std::string sign(std::string_view header, std::string_view claims) const;

    // For HS256.
    std::string secret = "a-secret-of-thirty-two-bytes-or-more";
    [[nodiscard]] std::string public_pem() const;
    [[nodiscard]] std::string private_pem() const;
    // Self-signed, for `localhost`.
    [[nodiscard]] std::string certificate_pem() const;
    [[nodiscard]] std::string jwk() const;
    [[nodiscard]] std::string jwks() const { return "{\"keys\": [" + jwk() + "]}"; }

private:
    [[nodiscard]] std::string signature_of(const std::string& message) const;
    [[nodiscard]] std::string number(const char* name, std::size_t width) const;

    std::string algorithm_;
    std::string key_id_;
    std::shared_ptr<evp_pkey_st> key_;
};

[[nodiscard]] std::string base64url(std::string_view bytes);

}  // namespace headgate::test
