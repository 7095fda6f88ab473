#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace headgate {

// One thread's spare blocks. The last one given back is the next one out, while it is still in the cache.
class BufferPool {
public:
    using Block = std::unique_ptr<char[]>;
    static constexpr std::size_t block_size = std::size_t{96} * 1024;

    [[nodiscard]] Block take();
    void give_back(Block block);

private:
    std::vector<Block> spare_;
};

// A queue of bytes that holds memory only while bytes are in it.
class Buffer {
public:
    explicit Buffer(BufferPool& pool) : pool_{pool} {}
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { clear(); }

    [[nodiscard]] std::string_view view() const { return {memory_.get() + begin_, size()}; }
    [[nodiscard]] std::size_t size() const { return end_ - begin_; }
    [[nodiscard]] bool empty() const { return begin_ == end_; }
    // The bytes stay where they are until the next call to `space`, `append`, `rest` or `clear`.
    void consume(std::size_t count) { begin_ += count; }

    [[nodiscard]] std::span<char> space(std::size_t count) {
        if (capacity_ - end_ < count) make_room(count);
        return {memory_.get() + end_, count};
    }
    void commit(std::size_t count) { end_ += count; }

    template <class... Texts>
    void append(const Texts&... texts) {
        append_all(std::string_view{texts}...);
    }

    // Before a wait: gives the block back, moving a few leftover bytes to a home of their own size.
    void rest() {
        if (memory_) shrink();
    }
    void clear();

private:
    template <class... Views>
    void append_all(Views... views) {
        const std::span<char> room = space((views.size() + ...));
        char* next = room.data();
        ((next =
              views.empty() ? next : static_cast<char*>(std::memcpy(next, views.data(), views.size())) + views.size()),
         ...);
        commit(room.size());
    }
    void make_room(std::size_t count);
    void shrink();
    void move_to(BufferPool::Block memory, std::size_t capacity);

    BufferPool& pool_;
    BufferPool::Block memory_;
    std::size_t capacity_ = 0;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

}  // namespace headgate
