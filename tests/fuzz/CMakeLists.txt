# Each NAME_fuzzer.cpp is a libFuzzer target. scripts/fuzz builds them with clang; other builds only lint them.
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_include_directories(${name} PRIVATE ..)
    target_link_libraries(${name} PRIVATE headgate_app OpenSSL::Crypto)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
