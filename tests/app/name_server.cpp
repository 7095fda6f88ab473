#include "app/name_server.hpp"

#include <netdb.h>

namespace headgate::test {

NameServer::NameServer(std::map<std::string, std::string> addresses) : addresses_{std::move(addresses)} {
    const std::lock_guard lock{mutex_};
    current_ = this;
}

NameServer::~NameServer() {
    const std::lock_guard lock{mutex_};
    current_ = nullptr;
}

void NameServer::move(const std::string& name, const std::string& address) {
    const std::lock_guard lock{mutex_};
    addresses_[name] = address;
}

std::string NameServer::address_of(const std::string& name) {
    const std::lock_guard lock{mutex_};
    return current_ != nullptr ? current_->addresses_[name] : "";
}

}  // namespace headgate::test

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap sets these names.
extern "C" int __real_getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found);

extern "C" int __wrap_getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
    if ((hints->ai_flags & AI_NUMERICHOST) != 0) return __real_getaddrinfo(name, service, hints, found);
    const std::string address = headgate::test::NameServer::address_of(name);
    return address.empty() ? EAI_NONAME : __real_getaddrinfo(address.c_str(), service, hints, found);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
