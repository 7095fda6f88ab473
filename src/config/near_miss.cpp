#include "config/near_miss.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace headgate {
namespace {

// Insertions, deletions, changes and swaps of neighbours each count one.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
    for (std::size_t i = 0; i <= a.size(); ++i) {
        for (std::size_t j = 0; j <= b.size(); ++j) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] =
                std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[a.size()][b.size()];
}

}  // namespace

std::string advise_choice(std::string_view word, std::span<const std::string_view> known) {
    const std::string lower = lowercase(word.substr(0, 64));
    std::string_view nearest;
    std::size_t least = std::max<std::size_t>(1, lower.size() / 3) + 1;
    for (const std::string_view candidate : known) {
        if (const std::size_t distance = edit_distance(lower, candidate); distance < least) {
            least = distance;
            nearest = candidate;
        }
    }
    if (!nearest.empty()) return "did you mean `" + std::string{nearest} + "`?";
    return "use " + join_words(std::vector<std::string>{known.begin(), known.end()}, "or");
}

std::string join_words(std::span<const std::string> words, std::string_view conjunction) {
    std::string text;
    for (std::size_t i = 0; i < words.size(); ++i) {
        if (i > 0) text += i + 1 < words.size() ? ", " : ' ' + std::string{conjunction} + ' ';
        text += words[i];
    }
    return text;
}

}  // namespace headgate
