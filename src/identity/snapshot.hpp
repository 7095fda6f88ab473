#pragma once

#include <memory>
#include <mutex>
#include <utility>

namespace headgate {

// Large data from files, such as the keys. Once newer rules are in force, the old rules use the newer data, so that a
// long request does not keep an old copy in memory. Any thread may use it.
template <class Data>
class Snapshot {
public:
    Snapshot() = default;
    // `previous` is the snapshot of the rules in force, or null.
    Snapshot(std::shared_ptr<const Data> data, const Snapshot* previous)
        : shared_{previous != nullptr && *previous ? previous->shared_ : std::make_shared<Shared>()},
          own_{std::move(data)} {}

    [[nodiscard]] explicit operator bool() const { return shared_ != nullptr; }

    // Null if there is no data. It takes a lock, so the request path keeps the result.
    [[nodiscard]] std::shared_ptr<const Data> get() const {
        if (!shared_) return nullptr;
        const std::lock_guard lock{shared_->mutex};
        return own_ ? own_ : shared_->newest;
    }

    // To be called when this snapshot's rules have replaced those of `old`.
    void supersede(const Snapshot& old) const {
        if (!shared_ || shared_ != old.shared_) return;
        const std::lock_guard lock{shared_->mutex};
        if (own_) shared_->newest = std::exchange(own_, nullptr);
        old.own_.reset();
    }

private:
    struct Shared {
        std::mutex mutex;
        std::shared_ptr<const Data> newest;
    };

    std::shared_ptr<Shared> shared_;
    // Guarded by the shared mutex.
    mutable std::shared_ptr<const Data> own_;
};

}  // namespace headgate
