#include "accounts/managed_keys.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>

namespace headgate::test {
namespace {

TEST(ManagedKeys, AUsersLongestLastingKeyIsFoundThroughEveryKindOfChange) {
    std::mt19937 random{17};
    ManagedKeys keys;
    // By expiry, which also names the key.
    std::map<unsigned, std::string> users;
    const auto id_of = [](unsigned number) { return Fingerprint::of(std::to_string(number)); };
    for (int step = 0; step < 1000; ++step) {
        const auto number = static_cast<unsigned>(random() % 40);
        const std::string user = "user-" + std::to_string(random() % 8);
        if (random() % 3 == 0) {
            keys.erase(id_of(number));
            users.erase(number);
        } else {
            keys.put(id_of(number), {user, "", {}, WallTime{std::chrono::seconds{number}}});
            users[number] = user;
        }
        const std::string asked = std::to_string(random() % 8);
        std::optional<Fingerprint> expected;
        for (const auto& [held, name] : users) {
            if (name == "user-" + asked) expected = id_of(held);
        }
        ASSERT_EQ(keys.find_key_of_user("USER-" + asked), expected) << step;
    }

    keys.replace_all([&id_of](const ManagedKeys::Add& add) {
        add(id_of(1), {"Ada", "", {}, WallTime{}});
        add(id_of(2), {"ada", "", {}});
        for (unsigned number = 100; number < 2000; ++number) add(id_of(number), {std::to_string(number), "", {}});
    });
    for (unsigned number = 100; number < 200; ++number) {
        ASSERT_EQ(keys.find_key_of_user(std::to_string(number)), id_of(number));
    }
    EXPECT_EQ(keys.find_key_of_user("Ada"), id_of(1));
    EXPECT_EQ(keys.find_key_of_user("ADA"), id_of(2));
    EXPECT_EQ(keys.find_key_of_user(users.begin()->second), std::nullopt);
}

}  // namespace
}  // namespace headgate::test
