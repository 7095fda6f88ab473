find_package(ZLIB REQUIRED)
headgate_test(replay headgate_replay ZLIB::ZLIB)
