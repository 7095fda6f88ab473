#pragma once

#include <cstdio>
#include <memory>
#include <vector>

#include "base/time.hpp"

namespace headgate {

// Who asked when, in order. It is kept in a temporary file, so that it can be gone through again and again whatever
// its length. Failures of that file throw std::system_error.
class Traffic {
public:
    // Clients are numbered from 0 as they first appear.
    using Client = std::uint32_t;
    struct Visit {
        WallTime time;
        std::uint64_t client = 0;
    };

    // Goes through the visits from the first.
    class Cursor {
    public:
        explicit Cursor(const Traffic& traffic);
        [[nodiscard]] bool at_end() const { return position_ == block_.size(); }
        const Visit* operator->() const { return &block_[position_]; }
        void advance() {
            if (++position_ == block_.size()) read_block();
        }

    private:
        void read_block();

        int descriptor_;
        std::vector<Visit> block_;
        std::size_t position_ = 0;
        std::uint64_t offset_ = 0;
    };

    Traffic();

    void add(WallTime time, Client client);

    [[nodiscard]] std::size_t clients() const { return clients_; }
    // For each client, the most requests in any stretch of that length.
    [[nodiscard]] std::vector<std::uint32_t> peaks(Duration window) const;

private:
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
    std::size_t clients_ = 0;
};

}  // namespace headgate
