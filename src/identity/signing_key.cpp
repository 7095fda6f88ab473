#include "identity/signing_key.hpp"

#include <absl/strings/escaping.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/bad_input.hpp"
#include "base/pem.hpp"
#include "identity/fingerprint.hpp"

namespace headgate {
namespace {

constexpr int min_rsa_bits = 2048;
constexpr std::size_t p256_bytes = 32;
constexpr std::size_t max_keys_in_set = 100;

template <class T, class Result>
std::unique_ptr<T, Result (*)(T*)> owning(T* pointer, Result (*release)(T*)) {
    return {pointer, release};
}

const unsigned char* unsigned_bytes(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

BIGNUM* big_number(std::string_view bytes) {
    return BN_bin2bn(unsigned_bytes(bytes), static_cast<int>(bytes.size()), nullptr);
}

std::string_view algorithm_for(EVP_PKEY* key) {
    std::array<char, 64> curve{};
    if (key == nullptr) throw BadInput{"a key in it is damaged; export it again"};
    if (EVP_PKEY_is_a(key, "ED25519") == 1 || EVP_PKEY_is_a(key, "ED448") == 1) return "EdDSA";
    if (EVP_PKEY_is_a(key, "RSA") == 1 && EVP_PKEY_get_bits(key) >= min_rsa_bits) return "RS256";
    if (EVP_PKEY_is_a(key, "EC") == 1 && EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr) == 1 &&
        std::string_view{curve.data()} == SN_X9_62_prime256v1) {
        return "ES256";
    }
    throw BadInput{"its kind of key cannot be used; use RSA of {} bits or more, P-256 or Ed25519", min_rsa_bits};
}

// JWS writes r and s side by side, and OpenSSL wants them in DER.
std::string ecdsa_signature_as_der(std::string_view signature) {
    if (signature.size() != 2 * p256_bytes) return {};
    const auto pair = owning(ECDSA_SIG_new(), ECDSA_SIG_free);
    ECDSA_SIG_set0(pair.get(), big_number(signature.substr(0, p256_bytes)), big_number(signature.substr(p256_bytes)));
    std::string der(static_cast<std::size_t>(i2d_ECDSA_SIG(pair.get(), nullptr)), '\0');
    auto* out = reinterpret_cast<unsigned char*>(der.data());
    i2d_ECDSA_SIG(pair.get(), &out);
    return der;
}

std::string jwk_text(const nlohmann::json& jwk, const char* member) {
    const auto found = jwk.find(member);
    return found != jwk.end() && found->is_string() ? found->get<std::string>() : std::string{};
}

std::string jwk_bytes(const nlohmann::json& jwk, const char* member) {
    std::string bytes;
    if (!absl::WebSafeBase64Unescape(jwk_text(jwk, member), &bytes) || bytes.empty()) {
        throw BadInput{"a key in it has no usable `{}`; export it again", member};
    }
    return bytes;
}

EVP_PKEY* public_key_from(const char* type, OSSL_PARAM_BLD* builder) {
    const auto parameters = owning(OSSL_PARAM_BLD_to_param(builder), OSSL_PARAM_free);
    const auto context = owning(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr), EVP_PKEY_CTX_free);
    EVP_PKEY* key = nullptr;
    if (EVP_PKEY_fromdata_init(context.get()) == 1) {
        EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
    }
    return key;
}

EVP_PKEY* public_key_of(const nlohmann::json& jwk) {
    const std::string type = jwk_text(jwk, "kty");
    const std::string curve = jwk_text(jwk, "crv");
    const auto builder = owning(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
    if (type == "RSA") {
        const auto modulus = owning(big_number(jwk_bytes(jwk, "n")), BN_free);
        const auto exponent = owning(big_number(jwk_bytes(jwk, "e")), BN_free);
        OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
        OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
        return public_key_from("RSA", builder.get());
    }
    if (type == "EC" && curve == "P-256") {
        const std::string point = '\x04' + jwk_bytes(jwk, "x") + jwk_bytes(jwk, "y");
        OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0);
        OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
        return public_key_from("EC", builder.get());
    }
    if (type == "OKP" && (curve == "Ed25519" || curve == "Ed448")) {
        const std::string point = jwk_bytes(jwk, "x");
        const int kind = curve == "Ed448" ? EVP_PKEY_ED448 : EVP_PKEY_ED25519;
        return EVP_PKEY_new_raw_public_key(kind, nullptr, unsigned_bytes(point), point.size());
    }
    throw BadInput{"its kind of key cannot be used; use RSA, P-256 or Ed25519"};
}

EVP_PKEY* public_key_of_pem_block(std::string_view block) {
    if (!block.starts_with("-----BEGIN CERTIFICATE")) return PemReader{block}.public_key().release();
    const auto certificates = PemReader{block}.certificates();
    return certificates && !certificates->empty() ? X509_get_pubkey(certificates->front().get()) : nullptr;
}

// OpenSSL's errors stay with the thread, where a later TLS call would take them for its own.
struct ErrorQueueCleaner {
    ~ErrorQueueCleaner() { ERR_clear_error(); }
};

}  // namespace

bool decode_base64url(std::string_view text, std::string& bytes) {
    return absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes) && absl::WebSafeBase64Escape(bytes) == text;
}

SigningKey::SigningKey(EVP_PKEY* key) : public_key_{key, EVP_PKEY_free} {
    algorithm_ = algorithm_for(key);
}

SigningKey SigningKey::from_secret(std::string secret) {
    // Anyone could sign with a public key that is used as a secret.
    if (secret.find("-----BEGIN") != std::string::npos) {
        throw BadInput{"this is a PEM key and no secret; save it in a file and name that as `key`"};
    }
    SigningKey key;
    key.algorithm_ = "HS256";
    key.secret_ = std::move(secret);
    return key;
}

SigningKeys SigningKey::from_pem(std::string_view pem) {
    const ErrorQueueCleaner cleaner;
    if (pem.find("PRIVATE KEY-----") != std::string_view::npos) {
        throw BadInput{"it holds a private key; give only the public one, from `openssl pkey -pubout`"};
    }
    SigningKeys keys;
    constexpr std::string_view begin = "-----BEGIN ";
    for (std::size_t at = pem.find(begin); at != std::string_view::npos && keys.size() < max_keys_in_set;) {
        const std::size_t next = pem.find(begin, at + 1);
        keys.push_back(SigningKey{public_key_of_pem_block(pem.substr(at, next - at))});
        at = next;
    }
    if (keys.empty()) throw BadInput{"it holds no PEM key; it should begin with -----BEGIN PUBLIC KEY-----"};
    return keys;
}

SigningKeys SigningKey::from_jwks(std::string_view json) {
    const ErrorQueueCleaner cleaner;
    const auto set = nlohmann::json::parse(json, nullptr, false);
    const auto listed = set.find("keys");
    if (listed == set.end() || !listed->is_array()) {
        throw BadInput{"it is not a key set; it should be JSON such as {{\"keys\": [...]}}"};
    }
    if (listed->size() > max_keys_in_set) throw BadInput{"it has over {} keys; drop the old ones", max_keys_in_set};
    SigningKeys keys;
    std::string problem = "it has no key for HS256, RS256, ES256 or EdDSA; add one";
    for (const nlohmann::json& jwk : *listed) {
        if (jwk_text(jwk, "use") == "enc") continue;
        try {
            SigningKey key =
                jwk_text(jwk, "kty") == "oct" ? from_secret(jwk_bytes(jwk, "k")) : SigningKey{public_key_of(jwk)};
            key.id_ = jwk_text(jwk, "kid");
            const std::string meant_for = jwk_text(jwk, "alg");
            if (meant_for.empty() || meant_for == key.algorithm_) keys.push_back(std::move(key));
        } catch (const BadInput& unusable) {
            // RFC 7517, section 5: keys that are not understood are passed over.
            problem = unusable.what();
        }
    }
    if (keys.empty()) throw BadInput{"{}", problem};
    return keys;
}

bool SigningKey::verifies(std::string_view message, std::string_view signature) const {
    const ErrorQueueCleaner cleaner;
    if (!public_key_) {
        Sha256 expected{};
        return HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()), unsigned_bytes(message),
                    message.size(), expected.data(), nullptr) != nullptr &&
               signature.size() == expected.size() &&
               CRYPTO_memcmp(expected.data(), signature.data(), expected.size()) == 0;
    }
    const std::string encoded = algorithm_ == "ES256" ? ecdsa_signature_as_der(signature) : std::string{signature};
    const auto context = owning(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    const EVP_MD* digest = algorithm_ == "EdDSA" ? nullptr : EVP_sha256();
    return EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, public_key_.get()) == 1 &&
           EVP_DigestVerify(context.get(), unsigned_bytes(encoded), encoded.size(), unsigned_bytes(message),
                            message.size()) == 1;
}

}  // namespace headgate
