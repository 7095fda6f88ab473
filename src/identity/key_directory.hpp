#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <string_view>

#include "identity/fingerprint.hpp"

namespace headgate {

// Either part is empty where the keys file leaves it out.
struct Account {
    std::string_view user;
    std::string_view plan;

    friend bool operator==(const Account&, const Account&) = default;
};

// The keys file. It keeps fingerprints, never keys.
class KeyDirectory {
public:
    static constexpr std::size_t max_mebibytes = 512;
    static constexpr std::size_t max_name = 1024;

    // Throws BadInput, naming `file` and the row.
    KeyDirectory(std::string_view csv, const std::string& file);

    [[nodiscard]] std::size_t size() const { return entries_.size(); }
    [[nodiscard]] bool has_plans() const { return has_plans_; }
    // Where no column is named `user`: one that seems meant as that, if there is any.
    [[nodiscard]] const std::string& unread_user_column() const { return unread_user_column_; }
    [[nodiscard]] std::optional<Account> find(const Fingerprint& key) const;
    // By the user's first row. It reads every entry, so it is not for the request path.
    [[nodiscard]] std::optional<Account> find_user(std::string_view user) const;
    // Views of this directory, each user with the plan of its first row.
    using PlansByUser = absl::flat_hash_map<std::string_view, std::string_view>;
    [[nodiscard]] PlansByUser plans_by_user() const;

private:
    // The user and then the plan, in `names_`.
    struct Entry {
        std::uint32_t offset = 0;
        std::uint16_t user_size = 0;
        std::uint16_t plan_size = 0;
    };

    void add(std::string_view key, const Account& account);
    [[nodiscard]] Account account_of(const Entry& entry) const;

    absl::flat_hash_map<Fingerprint, Entry> entries_;
    std::string names_;
    std::string unread_user_column_;
    bool has_plans_ = false;
};

}  // namespace headgate
