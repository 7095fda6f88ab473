#pragma once

#include <sys/types.h>

#include <vector>

#include "net/descriptor.hpp"
#include "net/endpoint.hpp"

namespace headgate {

struct ListeningSockets {
    Endpoint endpoint;
    // The kernel spreads new connections over them. A Unix socket is always one.
    std::vector<Descriptor> sockets;
};

// `mode` is for a Unix socket's file, which takes the place of one that nothing listens on.
// Throws std::runtime_error, naming the address and the cause.
[[nodiscard]] ListeningSockets listen_on(const HostPort& address, std::size_t count, mode_t mode = 0660);

}  // namespace headgate
