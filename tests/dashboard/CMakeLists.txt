headgate_test(dashboard nlohmann_json::nlohmann_json)
add_dependencies(dashboard_test headgate)
