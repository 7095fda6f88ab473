#pragma once

#include <map>
#include <mutex>
#include <string>

namespace headgate::test {

// While it lives, it answers the program's getaddrinfo calls, and no name is asked for outside the machine.
class NameServer {
public:
    explicit NameServer(std::map<std::string, std::string> addresses);
    ~NameServer();
    NameServer(const NameServer&) = delete;
    NameServer& operator=(const NameServer&) = delete;

    void move(const std::string& name, const std::string& address);
    // Empty for a name that has none.
    [[nodiscard]] static std::string address_of(const std::string& name);

private:
    // The linker's wrapper can reach it in no other way.
    static inline std::mutex mutex_;
    static inline NameServer* current_ = nullptr;
    std::map<std::string, std::string> addresses_;
};

}  // namespace headgate::test
