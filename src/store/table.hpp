#pragma once

#include <array>
#include <string>

#include "store/key_map.hpp"
#include "store/spin_lock.hpp"

namespace headgate {

// One lock's share of a table. Everything in it is used under `lock`.
struct alignas(64) Shard {
    // The keys that the state file has yet to take.
    struct Changes {
        // Reached only when the disk has hung; the file is then written anew.
        static constexpr std::size_t max_keys = 1 << 17;

        std::vector<KeyHash> keys;
        bool overflowed = false;
    };

    // Call it when an entry has changed, or before one that still counts is erased.
    void note_change(KeyEntry& entry) {
        if (changes == nullptr || entry.is_unsaved()) return;
        if (changes->keys.size() == Changes::max_keys) {
            changes->overflowed = true;
            return;
        }
        entry.set_unsaved(true);
        changes->keys.push_back(entry.key());
    }

    SpinLock lock;
    KeyMap keys;
    // Null without a state file.
    std::unique_ptr<Changes> changes;
    // For a limit with `count` and `ban`: what each key has been charged for requests that await their reply.
    std::unique_ptr<KeyMap> unsettled;
};

// The states of one limit for one window.
class Table {
public:
    static constexpr unsigned shard_bits = 5;
    static constexpr std::size_t shard_count = 1U << shard_bits;

    explicit Table(std::string format) : format_{std::move(format)} {}

    // As `state_format` gives it.
    [[nodiscard]] const std::string& format() const { return format_; }
    // False for slots, which end with the process and are never saved.
    [[nodiscard]] bool outlasts_requests() const { return !format_.starts_with("slots/"); }
    [[nodiscard]] Shard& shard_of(const KeyHash& key) { return shards_[key.route >> (32 - shard_bits)]; }
    [[nodiscard]] std::array<Shard, shard_count>& shards() { return shards_; }

    // How many keys it holds. Those who insert and erase keep it, so that `max_keys` needs no lock.
    alignas(64) std::atomic<std::size_t> key_count = 0;

private:
    std::string format_;
    std::array<Shard, shard_count> shards_;
};

}  // namespace headgate
