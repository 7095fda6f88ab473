find_package(GTest REQUIRED)
include(GoogleTest)

# Makes the current folder's sources the test program NAME_test; the other arguments are what it links.
function(headgate_test name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name}_test ${sources})
    target_link_libraries(${name}_test PRIVATE test_support GTest::gmock GTest::gtest_main ${ARGN})
    # Test code is mostly macros, and compiles three times as fast unoptimised.
    target_compile_options(${name}_test PRIVATE -O0)
    gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${name} TIMEOUT 120)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS folders)
    get_filename_component(folder ${list_file} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
