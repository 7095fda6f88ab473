find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
    return()
endif()

# Makes NAME_bench.cpp the program NAME_bench, built only when asked for; the other arguments are what it links.
function(headgate_bench name)
    add_executable(${name}_bench EXCLUDE_FROM_ALL ${name}_bench.cpp)
    # test_support is not optimised, and of a template's copies the linker keeps the first.
    target_link_libraries(${name}_bench PRIVATE ${ARGN} test_support benchmark::benchmark_main)
endfunction()

# A benchmark links the library of its own name. One that needs others gets a line here.
set(rules_links headgate_config)
set(stall_links headgate_store)

file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "_bench$" "" name ${name})
    if(NOT DEFINED ${name}_links)
        set(${name}_links headgate_${name})
    endif()
    headgate_bench(${name} ${${name}_links})
endforeach()
