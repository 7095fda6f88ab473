find_package(ZLIB REQUIRED GLOBAL)

headgate_library(llm headgate_identity)
target_link_libraries(headgate_llm PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)
