#include "net/buffer.hpp"

#include <gtest/gtest.h>

#include <random>

namespace headgate {
namespace {

TEST(Buffer, ItHoldsWhatAStringWouldThroughGrowingAndResting) {
    BufferPool pool;
    Buffer buffer{pool};
    std::string model;
    std::mt19937 random{2};
    for (int step = 0; step < 3000; ++step) {
        const std::size_t size = random() % (std::size_t{1} << random() % 19);
        if (random() % 2 == 0) {
            const std::string bytes(size, static_cast<char>(step));
            buffer.append(bytes, "|");
            model += bytes + "|";
        } else {
            buffer.consume(std::min(4 * size, model.size()));
            model.erase(0, 4 * size);
        }
        if (random() % 3 == 0) buffer.rest();
        ASSERT_TRUE(buffer.view() == model) << step;
    }
}

}  // namespace
}  // namespace headgate
