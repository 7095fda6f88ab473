headgate_test(app headgate_app)
# The tests stand between the gateway and these: to answer look-ups, to count allocations, and to make calls fail.
foreach(name getaddrinfo _Znwm _Znam malloc aligned_alloc
        accept4 connect epoll_ctl getsockopt pipe2 setsockopt shutdown socket splice syscall)
    target_link_options(app_test PRIVATE LINKER:--wrap=${name})
endforeach()
