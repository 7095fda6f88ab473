headgate_test(app headgate_app)
target_link_options(app_test PRIVATE LINKER:--wrap=getaddrinfo)
