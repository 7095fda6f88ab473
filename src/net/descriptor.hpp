#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace headgate {

// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_{number} {}
    Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        if (this != &other) {
            close();
            number_ = std::exchange(other.number_, -1);
        }
        return *this;
    }
    ~Descriptor() { close(); }

    // Takes the result of a call that opens one.
    [[nodiscard]] static Descriptor or_throw(int number, const char* failure) {
        if (number < 0) throw std::system_error{errno, std::generic_category(), failure};
        return Descriptor{number};
    }

    [[nodiscard]] int get() const { return number_; }
    [[nodiscard]] explicit operator bool() const { return number_ >= 0; }
    void close() {
        if (number_ >= 0) ::close(std::exchange(number_, -1));
    }

private:
    int number_ = -1;
};

}  // namespace headgate
