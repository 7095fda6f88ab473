#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <thread>

namespace headgate {

// Writes lines on a thread of its own, so that a slow disk or a pipe that nobody reads holds no caller up.
// Any thread may call it.
class LineWriter {
public:
    // Lines that would make more than this wait are dropped, and counted.
    static constexpr std::size_t max_waiting_bytes = std::size_t{8} << 20;

    // `on_error` is called on the writer's thread, with the cause, when writing starts to fail.
    explicit LineWriter(std::function<void(std::string_view)> on_error = {});
    // Writes what is waiting, but gives up on an output that takes none of it.
    ~LineWriter();

    // Lines already given still go where they were bound. The descriptor is not closed.
    void write_to(int descriptor);
    // Appends to `file`, opening it anew. Throws std::runtime_error, having changed nothing.
    void write_to(const std::filesystem::path& file);

    // `line` ends with its newline.
    void write(std::string_view line);
    [[nodiscard]] std::uint64_t dropped() const;

private:
    struct Output;
    struct Shared;

    void switch_to(std::shared_ptr<Output> output);
    static void run(Shared& shared);

    std::shared_ptr<Shared> shared_;
    std::thread thread_;
};

}  // namespace headgate
