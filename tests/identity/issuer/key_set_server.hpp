#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace headgate::test {

// Serves one document over HTTP on a free loopback port.
class KeySetServer {
public:
    explicit KeySetServer(std::string document);
    ~KeySetServer();

    [[nodiscard]] const std::string& url() const { return url_; }
    void serve(std::string document, unsigned status = 200);
    // Returns once `count` more requests have come in. By then a client has dealt with all but the last.
    void await_requests(int count);

private:
    void answer(int connection);

    int listener_;
    std::string url_;
    std::mutex mutex_;
    std::condition_variable asked_;
    std::string reply_;
    int requests_ = 0;
    std::thread thread_;
};

}  // namespace headgate::test
