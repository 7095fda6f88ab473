#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "net/descriptor.hpp"
#include "net/socket.hpp"

namespace headgate {

struct Pipe {
    Descriptor read_end;
    Descriptor write_end;
};

// One thread's pipes. Only so many are out at once, so that slow readers cannot take all descriptors.
class PipePool {
public:
    [[nodiscard]] std::optional<Pipe> take();
    void give_back(Pipe pipe, bool is_empty);

private:
    std::vector<Pipe> spare_;
    std::size_t lent_ = 0;
};

// Moves bytes from one plain socket to another inside the kernel. It holds a pipe only while bytes are in it.
class Splice {
public:
    enum class Status { moved, waiting, no_pipe, source_ended, sink_failed };
    struct Step {
        Status status = Status::moved;
        // Taken from the source, and handed to the sink.
        std::size_t taken = 0;
        std::size_t delivered = 0;
    };

    explicit Splice(PipePool& pool) : pool_{pool} {}
    Splice(const Splice&) = delete;
    Splice& operator=(const Splice&) = delete;
    ~Splice() { clear(); }

    // Delivers what is held; if that is nothing, first takes up to `most` bytes.
    [[nodiscard]] Step step(Socket& source, Socket& sink, std::uint64_t most);
    [[nodiscard]] bool holds_bytes() const { return held_ > 0; }
    void clear();

private:
    PipePool& pool_;
    std::optional<Pipe> pipe_;
    std::size_t held_ = 0;
};

}  // namespace headgate
