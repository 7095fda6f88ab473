file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test_support PRIVATE HEADGATE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           HEADGATE_BINARY="${PROJECT_BINARY_DIR}/headgate")
target_compile_options(test_support PRIVATE -O0)
target_link_libraries(test_support PUBLIC headgate_base GTest::gtest nlohmann_json::nlohmann_json)
