# The tests of other folders need tokens too.
add_library(token_issuer STATIC issuer/token_signer.cpp issuer/key_set_server.cpp)
target_link_libraries(token_issuer PUBLIC test_support PRIVATE absl::strings OpenSSL::Crypto)

headgate_test(identity headgate_identity token_issuer)
