#pragma once

#include <memory>

#include "message/client_stream.hpp"
#include "net/client_connection.hpp"
#include "net/object_pool.hpp"

namespace headgate {

class Http2Stream;

// One thread's HTTP/2 side. It outlives the connections that it serves.
class Http2Server {
public:
    Http2Server();
    ~Http2Server();

    void serve(ClientConnection& connection, Service& service);

private:
    ObjectPool<Http2Stream> streams_;
};

}  // namespace headgate
