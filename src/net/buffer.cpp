#include "net/buffer.hpp"

namespace headgate {
namespace {

constexpr std::size_t most_spare_blocks = 192;
// As much as is read with a head, so that a body that waits for room holds no block.
constexpr std::size_t few_bytes = std::size_t{16} * 1024;

}  // namespace

BufferPool::Block BufferPool::take() {
    if (spare_.empty()) return std::make_unique_for_overwrite<char[]>(block_size);
    Block block = std::move(spare_.back());
    spare_.pop_back();
    return block;
}

void BufferPool::give_back(Block block) {
    if (spare_.size() < most_spare_blocks) spare_.push_back(std::move(block));
}

void Buffer::clear() {
    if (capacity_ == BufferPool::block_size) pool_.give_back(std::move(memory_));
    memory_.reset();
    capacity_ = begin_ = end_ = 0;
}

void Buffer::make_room(std::size_t count) {
    const std::size_t needed = size() + count;
    if (needed <= capacity_) {
        std::memmove(memory_.get(), memory_.get() + begin_, size());
        end_ -= begin_;
        begin_ = 0;
    } else if (needed <= BufferPool::block_size) {
        move_to(pool_.take(), BufferPool::block_size);
    } else {
        move_to(std::make_unique_for_overwrite<char[]>(2 * needed), 2 * needed);
    }
}

void Buffer::shrink() {
    if (empty()) {
        clear();
    } else if (size() <= few_bytes && capacity_ > few_bytes) {
        move_to(std::make_unique_for_overwrite<char[]>(size()), size());
    }
}

void Buffer::move_to(BufferPool::Block memory, std::size_t capacity) {
    const std::size_t kept = size();
    if (kept > 0) std::memcpy(memory.get(), memory_.get() + begin_, kept);
    clear();
    memory_ = std::move(memory);
    capacity_ = capacity;
    end_ = kept;
}

}  // namespace headgate
