headgate_test(e2e nlohmann_json::nlohmann_json OpenSSL::SSL)
add_dependencies(e2e_test headgate)
