#pragma once

#include <memory>
#include <vector>

namespace headgate {

// One thread's spare objects, kept with the capacity that they have grown, so that a request allocates nothing.
template <class T>
class ObjectPool {
public:
    // `arguments` build a new one when none is spare.
    template <class... Arguments>
    [[nodiscard]] std::unique_ptr<T> take(Arguments&... arguments) {
        if (spare_.empty()) return std::make_unique<T>(arguments...);
        std::unique_ptr<T> object = std::move(spare_.back());
        spare_.pop_back();
        return object;
    }

    // `object` may be the caller: it is never the one destroyed to make room.
    void give_back(std::unique_ptr<T> object) {
        if (spare_.size() == most_spare) spare_.pop_back();
        spare_.push_back(std::move(object));
    }

private:
    static constexpr std::size_t most_spare = 1024;

    std::vector<std::unique_ptr<T>> spare_;
};

}  // namespace headgate
