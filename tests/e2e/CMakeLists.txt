headgate_test(e2e nlohmann_json::nlohmann_json OpenSSL::SSL token_issuer)
add_dependencies(e2e_test headgate)
