headgate_test(dashboard)
add_dependencies(dashboard_test headgate)
