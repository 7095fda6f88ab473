#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace headgate {

using OwnedCertificate = std::unique_ptr<X509, decltype(&X509_free)>;
using OwnedKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

// Reads from PEM text, which must outlive it. It never asks for a passphrase, and leaves no error with the thread,
// where a later TLS call would take it for its own.
class PemReader {
public:
    explicit PemReader(std::string_view text)
        : source_{BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free} {}

    // Nothing if one is damaged.
    [[nodiscard]] std::optional<std::vector<OwnedCertificate>> certificates() {
        std::vector<OwnedCertificate> found;
        while (X509* next = PEM_read_bio_X509(source_.get(), nullptr, refuse_passphrase, nullptr)) {
            found.emplace_back(next, X509_free);
        }
        const bool read_to_the_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
        ERR_clear_error();
        if (!read_to_the_end) return std::nullopt;
        return found;
    }

    // Each is null if there is none.
    [[nodiscard]] OwnedKey private_key() { return read_key(PEM_read_bio_PrivateKey); }
    [[nodiscard]] OwnedKey public_key() { return read_key(PEM_read_bio_PUBKEY); }

private:
    static int refuse_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

    OwnedKey read_key(decltype(&PEM_read_bio_PUBKEY) read) {
        OwnedKey key{read(source_.get(), nullptr, refuse_passphrase, nullptr), EVP_PKEY_free};
        ERR_clear_error();
        return key;
    }

    std::unique_ptr<BIO, decltype(&BIO_free)> source_;
};

}  // namespace headgate
