#pragma once

#include <functional>

#include "base/time.hpp"

namespace headgate {

// A thread's event loop, as seen by code that knows nothing of Asio.
class Executor : public Clock {
public:
    using Task = std::function<void()>;

    // Runs `task` on this executor's thread, never inline. Any thread may call it.
    virtual void post(Task task) = 0;
    // Runs `task` on this executor's thread after `delay`. Only that thread may call it.
    virtual void post_after(Duration delay, Task task) = 0;
};

}  // namespace headgate
