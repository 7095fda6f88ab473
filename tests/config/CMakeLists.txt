headgate_test(config headgate_config token_issuer)

# Debian's own Python is the one that has its python3-* packages.
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)
add_test(NAME Schema COMMAND ${SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/schema_test.py $<TARGET_FILE:headgate>)
set_tests_properties(Schema PROPERTIES LABELS config TIMEOUT 120)
