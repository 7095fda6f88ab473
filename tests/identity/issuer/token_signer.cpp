#include "identity/issuer/token_signer.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

namespace headgate::test {
namespace {

unsigned char* bytes_of(std::string& text) {
    return reinterpret_cast<unsigned char*>(text.data());
}

std::string padded(const BIGNUM* number, std::size_t width) {
    std::string bytes(width, '\0');
    BN_bn2binpad(number, bytes_of(bytes), static_cast<int>(width));
    return bytes;
}

template <class Write>
std::string written_pem(Write write) {
    const std::unique_ptr<BIO, decltype(&BIO_free)> memory{BIO_new(BIO_s_mem()), BIO_free};
    write(memory.get());
    char* text = nullptr;
    const long size = BIO_get_mem_data(memory.get(), &text);
    return {text, static_cast<std::size_t>(size)};
}

}  // namespace

std::string base64url(std::string_view bytes) {
    return absl::WebSafeBase64Escape(std::string{bytes});
}

TokenSigner::TokenSigner(std::string algorithm, std::string key_id)
    : algorithm_{std::move(algorithm)}, key_id_{std::move(key_id)} {
    if (algorithm_ == "RS256") key_.reset(EVP_RSA_gen(2048), EVP_PKEY_free);
    if (algorithm_ == "ES256") key_.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
    if (algorithm_ == "EdDSA") key_.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
}

std::string TokenSigner::sign(std::string_view claims) const {
    const std::string id = key_id_.empty() ? "" : fmt::format(R"(,"kid":"{}")", key_id_);
    return sign(fmt::format(R"({{"alg":"{}"{}}})", algorithm_, id), claims);
}

std::string TokenSigner::sign(std::string_view header, std::string_view claims) const {
    const std::string message = base64url(header) + '.' + base64url(claims);
    return message + '.' + base64url(signature_of(message));
}

std::string TokenSigner::signature_of(const std::string& message) const {
    const auto* data = reinterpret_cast<const unsigned char*>(message.data());
    std::string signature(key_ ? 512 : 32, '\0');
    if (!key_) {
        HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), data, message.size(), bytes_of(signature),
             nullptr);
        return signature;
    }
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
    std::size_t size = signature.size();
    EVP_DigestSignInit(context.get(), nullptr, algorithm_ == "EdDSA" ? nullptr : EVP_sha256(), nullptr, key_.get());
    EVP_DigestSign(context.get(), bytes_of(signature), &size, data, message.size());
    signature.resize(size);
    if (algorithm_ != "ES256") return signature;
    const unsigned char* der = bytes_of(signature);
    const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> pair{
        d2i_ECDSA_SIG(nullptr, &der, static_cast<long>(size)), ECDSA_SIG_free};
    return padded(ECDSA_SIG_get0_r(pair.get()), 32) + padded(ECDSA_SIG_get0_s(pair.get()), 32);
}

std::string TokenSigner::public_pem() const {
    return written_pem([this](BIO* out) { PEM_write_bio_PUBKEY(out, key_.get()); });
}

std::string TokenSigner::private_pem() const {
    return written_pem(
        [this](BIO* out) { PEM_write_bio_PrivateKey(out, key_.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

std::string TokenSigner::certificate_pem() const {
    const std::unique_ptr<X509, decltype(&X509_free)> certificate{X509_new(), X509_free};
    X509_NAME* name = X509_get_subject_name(certificate.get());
    std::string host = "localhost";
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, bytes_of(host), -1, -1, 0);
    X509_set_issuer_name(certificate.get(), name);
    X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 86400);
    X509_set_pubkey(certificate.get(), key_.get());
    X509_sign(certificate.get(), key_.get(), algorithm_ == "EdDSA" ? nullptr : EVP_sha256());
    return written_pem([&](BIO* out) { PEM_write_bio_X509(out, certificate.get()); });
}

std::string TokenSigner::number(const char* name, std::size_t width) const {
    BIGNUM* value = nullptr;
    EVP_PKEY_get_bn_param(key_.get(), name, &value);
    const std::string bytes = padded(value, width);
    BN_free(value);
    return base64url(bytes);
}

std::string TokenSigner::jwk() const {
    std::string members = fmt::format(R"("kty":"oct","k":"{}")", base64url(secret));
    if (algorithm_ == "RS256") {
        members = fmt::format(R"("kty":"RSA","n":"{}","e":"{}")", number(OSSL_PKEY_PARAM_RSA_N, 256),
                              number(OSSL_PKEY_PARAM_RSA_E, 3));
    } else if (algorithm_ == "ES256") {
        members = fmt::format(R"("kty":"EC","crv":"P-256","x":"{}","y":"{}")", number(OSSL_PKEY_PARAM_EC_PUB_X, 32),
                              number(OSSL_PKEY_PARAM_EC_PUB_Y, 32));
    } else if (algorithm_ == "EdDSA") {
        std::string point(32, '\0');
        std::size_t size = point.size();
        EVP_PKEY_get_raw_public_key(key_.get(), bytes_of(point), &size);
        members = fmt::format(R"("kty":"OKP","crv":"Ed25519","x":"{}")", base64url(point));
    }
    return fmt::format(R"({{{},"kid":"{}"}})", members, key_id_);
}

}  // namespace headgate::test
