find_package(CURL REQUIRED)
pkg_check_modules(maxminddb REQUIRED IMPORTED_TARGET GLOBAL libmaxminddb)

headgate_library(identity headgate_message absl::flat_hash_map absl::flat_hash_set absl::strings)
target_link_libraries(headgate_identity PRIVATE OpenSSL::Crypto CURL::libcurl PkgConfig::maxminddb
                      nlohmann_json::nlohmann_json absl::time)
# The SHA256_* calls are deprecated, but EVP allocates for every digest and takes three times as long on a short key.
target_compile_definitions(headgate_identity PRIVATE OPENSSL_SUPPRESS_DEPRECATED)
