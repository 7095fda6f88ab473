pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
headgate_library(http2 headgate_net)
target_link_libraries(headgate_http2 PRIVATE PkgConfig::NGHTTP2)
