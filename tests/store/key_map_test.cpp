#include "store/key_map.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace headgate {
namespace {

TEST(KeyMap, AgreesWithAStandardMapThroughGrowthSplitsAndSweeps) {
    const KeyHasher hasher;
    std::mt19937 random{7};
    KeyMap map;
    std::map<KeyHash, Units> model;
    for (Units step = 1; step <= 60'000; ++step) {
        const KeyHash key = hasher.key(std::to_string(random() % 9000));
        KeyEntry* entry = map.find(key);
        ASSERT_EQ(entry != nullptr ? entry->state.total() : 0, model.contains(key) ? model[key] : 0);
        if (entry != nullptr && random() % 3 == 0) {
            map.erase(*entry);
            model.erase(key);
        } else {
            (entry != nullptr ? *entry : map.insert(key)).state.push_back({step, step});
            model[key] += step;
        }
        if (step % 20'000 != 0) continue;
        for (std::size_t i = 0; i < map.segment_count(); ++i) {
            map.erase_if(i, [](const KeyEntry& each) { return each.state.total() % 8 != 0; });
        }
        std::erase_if(model, [](const auto& each) { return each.second % 8 != 0; });
    }
    std::map<KeyHash, Units> walked;
    for (std::size_t i = 0; i < map.segment_count(); ++i) {
        map.walk(i, 17, [&](const KeyEntry& each) { return walked.emplace(each.key(), each.state.total()).second; });
    }
    EXPECT_EQ(map.size(), model.size());
    EXPECT_TRUE(walked == model);
}

TEST(KeyHasher, EachSecretGivesOtherHashes) {
    const KeyHasher hasher;
    EXPECT_TRUE(hasher.key("ada") == KeyHasher{hasher.secret()}.key("ada"));
    EXPECT_FALSE(hasher.key("ada") == KeyHasher{}.key("ada"));
}

}  // namespace
}  // namespace headgate
