find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
headgate_library(store headgate_limit)
target_include_directories(headgate_store SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(headgate_store PRIVATE XXH_INLINE_ALL)
