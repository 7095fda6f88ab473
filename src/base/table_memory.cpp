#include "base/table_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <deque>
#include <mutex>
#include <new>
#include <utility>

namespace headgate {
namespace {

constexpr std::size_t block_alignment = 16;
// A longer run of pages comes from malloc.
constexpr std::size_t longest_run = 32;
constexpr std::size_t region_size = 64 << 20;
// Unused pages that are kept, so that steady traffic causes no system calls.
constexpr std::size_t reserve_bytes = 2 << 20;
constexpr std::size_t bytes_per_release = 8 << 20;

// The head of a page that blocks of one size share.
struct alignas(block_alignment) SharedPage : boost::intrusive::list_base_hook<> {
    // Each free block begins with the address of the next.
    void* first_free = nullptr;
    std::size_t in_use = 0;

    void push(void* block) { first_free = new (block) void* {first_free}; }
    void* pop() { return std::exchange(first_free, *static_cast<void**>(first_free)); }
};

class TableHeap {
public:
    void* allocate(std::size_t size) {
        const std::lock_guard lock{mutex_};
        if (size > largest_shared_block) return take_run(pages_for(size));
        auto& with_room = pages_with_room_[class_of(size)];
        if (with_room.empty()) with_room.push_front(share_page(class_of(size) * block_alignment));
        SharedPage& page = with_room.front();
        void* const block = page.pop();
        ++page.in_use;
        if (page.first_free == nullptr) with_room.pop_front();
        return block;
    }

    void free(void* block, std::size_t size) {
        const std::lock_guard lock{mutex_};
        if (size > largest_shared_block) return put_run(block, pages_for(size));
        auto& with_room = pages_with_room_[class_of(size)];
        const std::size_t offset = reinterpret_cast<std::uintptr_t>(block) & (page_size - 1);
        SharedPage& page = *reinterpret_cast<SharedPage*>(static_cast<char*>(block) - offset);
        if (page.first_free == nullptr) with_room.push_back(page);
        page.push(block);
        if (--page.in_use > 0) return;
        with_room.erase(with_room.iterator_to(page));
        put_run(&page, 1);
    }

    std::size_t release() {
        std::size_t released = 0;
        std::unique_lock lock{mutex_};
        for (std::size_t pages = longest_run; pages > 0; --pages) {
            Runs& runs = runs_[pages];
            while (!runs.resident.empty() && unused_bytes_ > reserve_bytes && released < bytes_per_release) {
                void* const run = runs.resident.front();
                runs.resident.pop_front();
                unused_bytes_ -= pages * page_size;
                released += pages * page_size;
                lock.unlock();
                ::madvise(run, pages * page_size, MADV_DONTNEED);
                lock.lock();
                runs.released.push_back(run);
            }
        }
        return released;
    }

    const std::size_t page_size = static_cast<std::size_t>(::getpagesize());

private:
    // Unused runs of one length.
    struct Runs {
        std::deque<void*> resident;
        std::deque<void*> released;
    };

    static std::size_t class_of(std::size_t size) { return (size + block_alignment - 1) / block_alignment; }
    [[nodiscard]] std::size_t pages_for(std::size_t size) const { return (size + page_size - 1) / page_size; }

    SharedPage& share_page(std::size_t block_size) {
        char* const bytes = static_cast<char*>(take_run(1));
        SharedPage& page = *new (bytes) SharedPage;
        for (std::size_t at = sizeof page; at + block_size <= page_size; at += block_size) page.push(bytes + at);
        return page;
    }

    void* take_run(std::size_t pages) {
        const std::size_t size = pages * page_size;
        Runs& runs = runs_[pages];
        if (!runs.resident.empty()) unused_bytes_ -= size;
        if (std::deque<void*>& unused = runs.resident.empty() ? runs.released : runs.resident; !unused.empty()) {
            void* const run = unused.back();
            unused.pop_back();
            return run;
        }
        if (region_left_ < size) {
            void* const region =
                ::mmap(nullptr, region_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (region == MAP_FAILED) throw std::bad_alloc{};
            region_ = static_cast<char*>(region);
            region_left_ = region_size;
        }
        return region_ + (region_left_ -= size);
    }

    void put_run(void* run, std::size_t pages) {
        runs_[pages].resident.push_back(run);
        unused_bytes_ += pages * page_size;
    }

    std::mutex mutex_;
    std::array<boost::intrusive::list<SharedPage>, largest_shared_block / block_alignment + 1> pages_with_room_;
    std::array<Runs, longest_run + 1> runs_;
    std::size_t unused_bytes_ = 0;
    char* region_ = nullptr;
    std::size_t region_left_ = 0;
};

// Like malloc's, it is the process's own and outlives every table.
TableHeap& table_heap() {
    // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
    static TableHeap& heap = *new TableHeap;
    return heap;
}

bool is_left_to_malloc(std::size_t size) {
    return size > longest_run * table_page_size();
}

}  // namespace

std::size_t table_page_size() {
    return table_heap().page_size;
}

void* allocate_table_memory(std::size_t size) {
    return is_left_to_malloc(size) ? ::operator new(size) : table_heap().allocate(size);
}

void free_table_memory(void* block, std::size_t size) noexcept {
    is_left_to_malloc(size) ? ::operator delete(block) : table_heap().free(block, size);
}

std::size_t release_table_memory() {
    return table_heap().release();
}

}  // namespace headgate
