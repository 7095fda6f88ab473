#include "store/key_map.hpp"

namespace headgate {
namespace {

constexpr std::size_t keys_per_segment = 512;
// What `new[]` stores before the entries.
constexpr std::size_t array_head = sizeof(std::size_t);

// About 1.6 places a key. A segment that takes whole pages fills them.
std::uint32_t capacity_for(std::uint32_t keys) {
    const std::size_t wanted = std::size_t{keys} * 8 / 5 + 3;
    const std::size_t bytes = array_head + wanted * sizeof(KeyEntry);
    if (bytes <= largest_shared_block) return static_cast<std::uint32_t>(wanted);
    const std::size_t page = table_page_size();
    const std::size_t pages = (bytes + (bytes < 3 * page ? page - 1 : page / 2)) / page;
    return static_cast<std::uint32_t>((pages * page - array_head) / sizeof(KeyEntry));
}

}  // namespace

KeyEntry& KeyMap::Segment::place(KeyEntry&& entry) {
    std::uint32_t i = home_of(entry.key_);
    while (entries[i].is_used()) i = after(i);
    ++size;
    return entries[i] = std::move(entry);
}

void KeyMap::Segment::erase(std::uint32_t hole) {
    // Entries that were pushed past the hole move back, so that a search may stop at the first empty place.
    for (std::uint32_t i = after(hole); entries[i].is_used(); i = after(i)) {
        const std::uint32_t home = home_of(entries[i].key_);
        const bool stays = hole < i ? hole < home && home <= i : hole < home || home <= i;
        if (stays) continue;
        entries[hole] = std::move(entries[i]);
        hole = i;
    }
    entries[hole].state.clear();
    entries[hole].key_ = {};
    --size;
}

// Leaves it about 62% full; it grows again at 80%.
void KeyMap::Segment::resize_for(std::uint32_t keys) {
    Segment resized;
    if (keys > 0) {
        resized.capacity = capacity_for(keys);
        resized.entries = std::make_unique<KeyEntry[]>(resized.capacity);
    }
    for (std::uint32_t i = 0; i < capacity; ++i) {
        if (entries[i].is_used()) resized.place(std::move(entries[i]));
    }
    *this = std::move(resized);
}

KeyEntry& KeyMap::insert(const KeyHash& key) {
    if (segments_.empty()) segments_.emplace_back();
    if (size_ >= segments_.size() * keys_per_segment) split();
    Segment& segment = segments_[segment_of(key)];
    if ((segment.size + 1) * 5 > segment.capacity * 4) segment.resize_for(segment.size + 1);
    KeyEntry entry;
    entry.key_ = {key.place, key.route, key.check | KeyEntry::used};
    ++size_;
    return segment.place(std::move(entry));
}

void KeyMap::erase(KeyEntry& entry) {
    Segment& segment = segments_[segment_of(entry.key_)];
    segment.erase(static_cast<std::uint32_t>(&entry - segment.entries.get()));
    --size_;
}

void KeyMap::split() {
    const std::size_t added = segments_.size();
    const std::size_t bit = std::bit_floor(added);
    Segment& whole = segments_[added - bit];
    std::uint32_t moving = 0;
    for (std::uint32_t i = 0; i < whole.capacity; ++i) {
        if (whole.entries[i].is_used() && (whole.entries[i].key_.route & bit) != 0) ++moving;
    }
    Segment kept;
    Segment moved;
    kept.resize_for(whole.size - moving);
    moved.resize_for(moving);
    for (std::uint32_t i = 0; i < whole.capacity; ++i) {
        KeyEntry& entry = whole.entries[i];
        if (entry.is_used()) ((entry.key_.route & bit) != 0 ? moved : kept).place(std::move(entry));
    }
    whole = std::move(kept);
    segments_.push_back(std::move(moved));
    mask_ = static_cast<std::uint32_t>(bit * 2 - 1);
}

}  // namespace headgate
