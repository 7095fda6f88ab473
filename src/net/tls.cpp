#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>

#include "base/pem.hpp"

namespace headgate {
namespace {

void require_of_openssl(bool succeeded, const std::string& what) {
    if (succeeded) return;
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    throw std::runtime_error{what + ": " + (reason != nullptr ? reason : "unknown reason")};
}

std::vector<OwnedCertificate> certificates_in(const std::string& text) {
    auto found = PemReader{text}.certificates();
    if (!found || found->empty()) throw std::runtime_error{"cannot read a certificate"};
    return std::move(*found);
}

TlsContext make_tls_context(const SSL_METHOD* role) {
    TlsContext context{SSL_CTX_new(role), SSL_CTX_free};
    require_of_openssl(context != nullptr, "cannot set up TLS");
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
    SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context.get(),
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context.get(), 1);
    return context;
}

int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
    static constexpr unsigned char spoken[] = "\x02h2\x08http/1.1";
    const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, spoken,
                                             sizeof spoken - 1, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

void install_certificate(SSL_CTX* context, const Certificate& certificate) {
    const std::vector<OwnedCertificate> chain = certificates_in(certificate.chain);
    require_of_openssl(SSL_CTX_use_certificate(context, chain.front().get()) == 1, "cannot use the certificate");
    for (std::size_t i = 1; i < chain.size(); ++i) {
        require_of_openssl(SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1, "cannot use the certificate's chain");
    }
    const OwnedKey key = PemReader{certificate.private_key}.private_key();
    require_of_openssl(
        key && SSL_CTX_use_PrivateKey(context, key.get()) == 1 && SSL_CTX_check_private_key(context) == 1,
        "cannot use the certificate's key");
}

// Whether `other` has another type of key than `leaf`, and is good for all its names.
bool is_alternative(X509* other, X509* leaf) {
    if (EVP_PKEY_get_base_id(X509_get0_pubkey(other)) == EVP_PKEY_get_base_id(X509_get0_pubkey(leaf))) return false;
    const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names{
        static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(leaf, NID_subject_alt_name, nullptr, nullptr)),
        GENERAL_NAMES_free};
    if (!names) return X509_subject_name_cmp(other, leaf) == 0;
    for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
        const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
        if (name->type != GEN_DNS && name->type != GEN_IPADD) continue;
        const ASN1_STRING* text = name->type == GEN_DNS ? name->d.dNSName : name->d.iPAddress;
        const unsigned char* bytes = ASN1_STRING_get0_data(text);
        const auto size = static_cast<std::size_t>(ASN1_STRING_length(text));
        const int covers = name->type == GEN_DNS
                               ? X509_check_host(other, reinterpret_cast<const char*>(bytes), size, 0, nullptr)
                               : X509_check_ip(other, bytes, size, 0);
        if (covers != 1) return false;
    }
    return true;
}

}  // namespace

ServerTls::ServerTls(const std::vector<Certificate>& certificates, HttpProtocol newest) {
    for (const Certificate& certificate : certificates)
        leaves_.emplace_back(std::move(certificates_in(certificate.chain)[0]));
    for (std::size_t i = 0; i < certificates.size(); ++i) {
        SSL_CTX* context = contexts_.emplace_back(make_tls_context(TLS_server_method())).get();
        // For TLS 1.2: forward secret and authenticated only, as HTTP/2 requires.
        SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
        if (newest == HttpProtocol::http2) SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
        SSL_CTX_set_tlsext_servername_callback(context, choose_certificate);
        SSL_CTX_set_tlsext_servername_arg(context, this);
        // A context holds one certificate for each type of key, and OpenSSL sends one that the client can verify.
        for (std::size_t other = certificates.size(); other-- > 0;) {
            if (other != i && is_alternative(leaves_[other].get(), leaves_[i].get())) {
                install_certificate(context, certificates[other]);
            }
        }
        install_certificate(context, certificates[i]);
    }
}

TlsSession ServerTls::start() const {
    TlsSession session{SSL_new(contexts_.front().get())};
    if (session) SSL_set_accept_state(session.get());
    return session;
}

int ServerTls::choose_certificate(ssl_st* session, int* /*alert*/, void* self) {
    const char* name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    if (name == nullptr) return SSL_TLSEXT_ERR_OK;
    // A certificate that has the very name goes before a wildcard.
    for (const unsigned flags : {unsigned{X509_CHECK_FLAG_NO_WILDCARDS}, 0U}) {
        const ServerTls& tls = *static_cast<const ServerTls*>(self);
        for (std::size_t i = 0; i < tls.leaves_.size(); ++i) {
            if (X509_check_host(tls.leaves_[i].get(), name, 0, flags, nullptr) != 1) continue;
            SSL_set_SSL_CTX(session, tls.contexts_[i].get());
            return SSL_TLSEXT_ERR_OK;
        }
    }
    return SSL_TLSEXT_ERR_OK;
}

ClientTls::ClientTls(const UpstreamTls& settings, HttpProtocol protocol)
    : context_{make_tls_context(TLS_client_method())}, fixed_name_{settings.name} {
    static constexpr unsigned char only_http2[] = "\x02h2";
    if (protocol == HttpProtocol::http2) SSL_CTX_set_alpn_protos(context_.get(), only_http2, sizeof only_http2 - 1);
    if (settings.client_certificate) install_certificate(context_.get(), *settings.client_certificate);
    if (!settings.verify) return;
    SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
    if (settings.authorities.empty()) {
        require_of_openssl(SSL_CTX_set_default_verify_paths(context_.get()) == 1,
                           "cannot read the system's authorities");
        return;
    }
    X509_STORE* store = SSL_CTX_get_cert_store(context_.get());
    // What the operator lists is trusted, whether or not it is a root.
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    for (const OwnedCertificate& authority : certificates_in(settings.authorities)) {
        require_of_openssl(X509_STORE_add_cert(store, authority.get()) == 1, "cannot use the authority");
    }
}

TlsSession ClientTls::start(const std::string& host) const {
    TlsSession session{SSL_new(context_.get())};
    if (!session) return session;
    SSL_set_connect_state(session.get());
    const std::string& name = fixed_name_.empty() ? host : fixed_name_;
    const bool named = IpAddress::parse(name)
                           ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), name.c_str()) == 1
                           : SSL_set1_host(session.get(), name.c_str()) == 1;
    if (!named) return nullptr;
    if (!IpAddress::parse(name)) SSL_set_tlsext_host_name(session.get(), name.c_str());
    return session;
}

}  // namespace headgate
