#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "accounts/database.hpp"

namespace headgate {

struct DatabaseJob {
    std::function<void(Database&)> work;
    // Called afterwards on the same thread, with the cause if the database failed, else with nothing.
    std::function<void(const std::string& failure)> done;
};

// A thread with a connection of its own, which it reopens as needed. It runs jobs in order, so that no event loop
// ever waits for the database.
class DatabaseThread {
public:
    static constexpr std::size_t max_waiting_jobs = 1024;

    // `routine`, if it has work, runs at once and then every `interval`. `name` has at most 15 characters.
    DatabaseThread(const char* name, DatabaseSettings settings, DatabaseOptions options, Duration interval,
                   DatabaseJob routine);
    DatabaseThread(const DatabaseThread&) = delete;
    DatabaseThread& operator=(const DatabaseThread&) = delete;
    // Runs the jobs that wait, and then stops.
    ~DatabaseThread();

    // From any thread. With too many waiting, it fails inline.
    void submit(DatabaseJob job);
    // Waits for the job, and returns the cause if it failed.
    std::string run(std::function<void(Database&)> work);
    void await_first_routine();

private:
    void serve();
    std::string attempt(const DatabaseJob& job);

    DatabaseSettings settings_;
    DatabaseOptions options_;
    Duration interval_;
    DatabaseJob routine_;
    std::unique_ptr<Database> database_;

    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<DatabaseJob> jobs_;
    bool has_run_routine_ = false;
    bool is_stopping_ = false;
    std::thread thread_;
};

}  // namespace headgate
