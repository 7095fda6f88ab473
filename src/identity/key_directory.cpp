#include "identity/key_directory.hpp"

#include <algorithm>

#include "base/bad_input.hpp"
#include "base/text.hpp"
#include "identity/csv.hpp"

namespace headgate {
namespace {

// A title or a note may stand above the header.
constexpr std::size_t max_header_row = 20;

struct KeyColumns {
    std::optional<std::size_t> key;
    std::optional<std::size_t> user;
    std::optional<std::size_t> plan;
    std::size_t count = 0;
    std::string like_user;
};

KeyColumns name_columns(const std::vector<std::string>& cells) {
    KeyColumns columns{.count = cells.size()};
    for (std::size_t i = 0; i < cells.size(); ++i) {
        std::string name = lowercase(cells[i]);
        std::erase_if(name, [](char c) { return c == ' ' || c == '_' || c == '-'; });
        std::optional<std::size_t>* column = name == "key" || name == "apikey" ? &columns.key
                                             : name == "user"                  ? &columns.user
                                             : name == "plan"                  ? &columns.plan
                                                                               : nullptr;
        for (const char* word : {"user", "account", "customer"}) {
            if (name.find(word) != std::string::npos) columns.like_user = cells[i];
        }
        if (column == nullptr) continue;
        if (*column) throw BadInput{"two columns are named `{}`; rename or remove one", name};
        *column = i;
    }
    return columns;
}

// Leaves `reader` at the header, having tried each separator that spreadsheets use.
KeyColumns find_header(std::string_view csv, CsvReader& reader) {
    for (const char separator : {',', ';', '\t', '|'}) {
        reader = CsvReader{csv, separator};
        while (reader.row_number() < max_header_row && reader.next_row()) {
            if (const KeyColumns columns = name_columns(reader.cells()); columns.key) return columns;
        }
    }
    reader = CsvReader{{}, ','};
    throw BadInput{"no column is named `key`; begin the file with the line `key,user,plan`"};
}

// What a spreadsheet makes of a long key of digits: 1.23457E+15.
bool is_rounded_number(std::string_view key) {
    return key.find("E+") != std::string_view::npos &&
           key.find_first_not_of("0123456789.,E+") == std::string_view::npos;
}

bool has_control_character(std::string_view cell) {
    return std::any_of(cell.begin(), cell.end(), [](unsigned char c) { return c < ' '; });
}

bool has_text(const std::vector<std::string>& cells, std::size_t from) {
    return from < cells.size() && std::any_of(cells.begin() + static_cast<std::ptrdiff_t>(from), cells.end(),
                                              [](const std::string& cell) { return !cell.empty(); });
}

}  // namespace

KeyDirectory::KeyDirectory(std::string_view csv, const std::string& file) {
    CsvReader reader{{}, ','};
    try {
        const KeyColumns columns = find_header(csv, reader);
        if (!columns.user) unread_user_column_ = columns.like_user;
        const std::vector<std::string> header = reader.cells();
        const std::vector<std::string>& cells = reader.cells();
        const auto cell = [&cells](std::optional<std::size_t> column) {
            return column && *column < cells.size() ? std::string_view{cells[*column]} : std::string_view{};
        };
        while (reader.next_row()) {
            const bool is_comment = cells[0].starts_with("# ") || (cells[0].starts_with('#') && !has_text(cells, 1));
            if (!has_text(cells, 0) || is_comment || cells == header) continue;
            if (has_text(cells, columns.count)) {
                throw BadInput{"it has more cells than the header; put quotes around a cell that holds the separator"};
            }
            if (cells.size() == 1 && columns.count > 1 && cells[0].find_first_of(",;\t|") != std::string::npos) {
                throw BadInput{"its cells are not separated as the header's are; use one separator throughout"};
            }
            add(cell(columns.key), {cell(columns.user), cell(columns.plan)});
        }
    } catch (const BadInput& problem) {
        if (reader.row_number() == 0) throw BadInput{"{}: {}", file, problem.what()};
        throw BadInput{"{}, row {}: {}", file, reader.row_number(), problem.what()};
    }
}

void KeyDirectory::add(std::string_view key, const Account& account) {
    if (key.empty()) throw BadInput{"the key is empty; fill it in or remove the row"};
    if (has_control_character(key) || has_control_character(account.user) || has_control_character(account.plan)) {
        throw BadInput{"a cell holds a line break or another control character; look for a stray quote"};
    }
    if (is_rounded_number(key)) {
        throw BadInput{"a spreadsheet has rounded the key as a number; format the column as text and enter it again"};
    }
    if (account.user.size() > max_name || account.plan.size() > max_name) {
        throw BadInput{"the user or the plan is longer than {} bytes; shorten it", max_name};
    }
    const auto fingerprint =
        starts_with_ignoring_case(key, Fingerprint::prefix) ? Fingerprint::parse(key) : Fingerprint::of(key);
    if (!fingerprint) throw BadInput{"the hash is damaged; write `sha256:` and 64 hexadecimal digits"};
    const Entry entry{static_cast<std::uint32_t>(names_.size()), static_cast<std::uint16_t>(account.user.size()),
                      static_cast<std::uint16_t>(account.plan.size())};
    const auto [place, added] = entries_.try_emplace(*fingerprint, entry);
    if (added) {
        names_.append(account.user).append(account.plan);
        has_plans_ |= !account.plan.empty();
    } else if (account_of(place->second) != account) {
        throw BadInput{"an earlier row gives this key another user or plan; remove one of them"};
    }
}

Account KeyDirectory::account_of(const Entry& entry) const {
    const char* user = names_.data() + entry.offset;
    return {{user, entry.user_size}, {user + entry.user_size, entry.plan_size}};
}

std::optional<Account> KeyDirectory::find(const Fingerprint& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? std::nullopt : std::optional{account_of(found->second)};
}

KeyDirectory::PlansByUser KeyDirectory::plans_by_user() const {
    PlansByUser plans;
    for (const auto& [key, entry] : entries_) {
        const Account account = account_of(entry);
        std::string_view& plan = plans.try_emplace(account.user, account.plan).first->second;
        if (account.plan.data() < plan.data()) plan = account.plan;
    }
    return plans;
}

std::optional<Account> KeyDirectory::find_user(std::string_view user) const {
    const Entry* first = nullptr;
    for (const auto& [key, entry] : entries_) {
        if (account_of(entry).user == user && (first == nullptr || entry.offset < first->offset)) first = &entry;
    }
    return first == nullptr ? std::nullopt : std::optional{account_of(*first)};
}

}  // namespace headgate
