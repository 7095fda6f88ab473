#include "base/table_memory.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <span>
#include <vector>

namespace headgate {
namespace {

TEST(TableMemory, BlocksOfAnySizeKeepTheirBytesWhileOthersComeAndGo) {
    std::mt19937 random{5};
    std::vector<std::span<char>> blocks(2000);
    const auto check_and_free = [](std::span<char> block) {
        if (block.empty()) return;
        ASSERT_EQ(std::string_view(block.data(), block.size()),
                  std::string(block.size(), static_cast<char>(block.size())));
        free_table_memory(block.data(), block.size());
    };
    for (int step = 0; step < 20'000; ++step) {
        std::span<char>& block = blocks[random() % blocks.size()];
        check_and_free(block);
        const std::size_t size = 1 + random() % (step % 10 == 0 ? 150'000 : 1200);
        block = {static_cast<char*>(allocate_table_memory(size)), size};
        std::fill(block.begin(), block.end(), static_cast<char>(size));
        if (step % 1000 == 0) release_table_memory();
    }
    for (const std::span<char> block : blocks) check_and_free(block);
}

TEST(TableMemory, PagesWhoseBlocksAreAllFreeGoBackInBoundedSteps) {
    constexpr std::size_t size = 512;
    std::vector<void*> blocks(40'000);
    for (void*& block : blocks) block = allocate_table_memory(size);
    while (release_table_memory() > 0) continue;
    for (void* block : blocks) free_table_memory(block, size);
    std::size_t released = 0;
    for (std::size_t step = 0; (step = release_table_memory()) > 0; released += step) EXPECT_LE(step, 9U << 20);
    EXPECT_GE(released, blocks.size() * size * 8 / 10);
}

}  // namespace
}  // namespace headgate
