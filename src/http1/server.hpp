#pragma once

#include "http1/session.hpp"

namespace headgate {

// One thread's HTTP/1 side. It outlives the connections that it serves.
class Http1Server {
public:
    void serve(ClientConnection& connection, Service& service);

private:
    ObjectPool<Http1Session> sessions_;
};

}  // namespace headgate
