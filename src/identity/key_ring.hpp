#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/log.hpp"
#include "base/time.hpp"
#include "identity/signing_key.hpp"

namespace headgate {

struct RefreshPace {
    Duration regular = std::chrono::minutes{5};
    // The least time between two fetches, and the time to the next after one failed.
    Duration hurried = std::chrono::seconds{10};
};

// The keys that verify tokens: fixed, or following a JWKS at a URL. Any thread may read them.
class KeyRing {
public:
    explicit KeyRing(SigningKeys keys);
    // Empty until it is refreshed.
    explicit KeyRing(std::string url);
    ~KeyRing();

    [[nodiscard]] const std::string& url() const { return url_; }
    // Fetches the set now. On failure the old keys stay, and the reason is returned.
    std::optional<std::string> refresh();
    // Goes on refreshing from a thread of its own. `log` outlives the ring.
    void keep_fresh(Log& log, RefreshPace pace = {});
    // A token named a key that is not here, so the issuer may have a new one. Does not wait.
    void hurry();

    // Changes whenever the keys do.
    [[nodiscard]] std::uint64_t edition() const { return edition_.load(std::memory_order_acquire); }
    [[nodiscard]] std::shared_ptr<const SigningKeys> keys() const;

private:
    void refresh_until_stopped(Log& log, RefreshPace pace);

    std::string url_;
    // The last set that was taken; only whoever refreshes touches it.
    std::string document_;
    std::atomic<std::uint64_t> edition_ = 0;
    std::atomic<bool> stopping_ = false;
    std::atomic<bool> hurried_ = false;
    mutable std::mutex mutex_;
    std::condition_variable wake_;
    std::shared_ptr<const SigningKeys> keys_;
    std::thread refresher_;
};

}  // namespace headgate
