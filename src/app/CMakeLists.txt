find_package(CLI11 REQUIRED)
headgate_library(app headgate_admin headgate_envoy
                 headgate_http2 headgate_proxy headgate_queue headgate_redis headgate_replay)
target_link_libraries(headgate_app PRIVATE nlohmann_json::nlohmann_json)
headgate_embed(headgate_app demo_rules.yaml)

add_executable(headgate main.cpp)
target_link_libraries(headgate PRIVATE headgate_app CLI11::CLI11)
target_compile_definitions(headgate PRIVATE HEADGATE_VERSION="${PROJECT_VERSION}")
set_target_properties(headgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
