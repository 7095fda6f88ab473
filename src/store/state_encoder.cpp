#include "store/state_format.hpp"
#include "store/state_layout.hpp"

namespace headgate {

void StateEncoder::header(const KeyHasher& hasher) {
    using namespace state_layout;
    std::string head{magic};
    head.resize(header_size);
    save(&head[version_at], state_format_version);
    std::copy(hasher.secret().begin(), hasher.secret().end(), &head[secret_at]);
    save(&head[header_checksum_at], checksum(std::string_view{head}.substr(0, header_checksum_at)));
    bytes_ += head;
}

void StateEncoder::clock(Moment now) {
    begin_frame(state_layout::clock_frame, now);
    end_frame();
}

void StateEncoder::roster(const std::vector<Holdings>& all, const std::vector<Holdings>& before, Moment now) {
    std::set<const void*> known;
    for (const Holdings& holdings : before) {
        known.insert(holdings.book.get());
        for (const auto& table : holdings.tables) known.insert(table.get());
    }
    begin_frame(state_layout::roster_frame, now);
    for (const Holdings& holdings : all) {
        text(holdings.name);
        text(holdings.keyed_by);
        number(known.count(holdings.book.get()));
        number(holdings.tables.size());
        for (const auto& table : holdings.tables) {
            text(table->format());
            number(known.count(table.get()));
        }
    }
    end_frame();
}

void StateEncoder::bans(const Holdings& holdings, std::span<const BanRecord> records, Moment now) {
    if (records.empty()) return;
    begin_frame(state_layout::bans_frame, now);
    text(holdings.name);
    text(holdings.keyed_by);
    for (const BanRecord& record : records) {
        hash(record.key);
        number(record.until ? 1 : 0);
        if (!record.until) continue;
        signed_number(*record.until);
        text(record.text);
    }
    end_frame();
}

void StateEncoder::begin_tallies(const Holdings& holdings, const Table& table, Moment now) {
    begin_frame(state_layout::tallies_frame, now);
    text(holdings.name);
    text(holdings.keyed_by);
    text(table.format());
    records_start_ = bytes_.size();
}

void StateEncoder::tally(const KeyHash& key, const Tally& tally) {
    hash(key);
    const std::size_t size = tally.size();
    number(size);
    std::int64_t previous = 0;
    for (std::size_t i = 0; i < size; ++i) {
        const Notch notch = tally[i];
        signed_number(notch.time - std::exchange(previous, notch.time));
        number(static_cast<std::uint64_t>(notch.value));
    }
}

void StateEncoder::end_tallies() {
    if (bytes_.size() == records_start_) return bytes_.resize(frame_start_);
    end_frame();
}

void StateEncoder::raw_frame(std::string_view payload) {
    frame_start_ = bytes_.size();
    bytes_.append(state_layout::frame_head_size, '\0').append(payload);
    end_frame();
}

void StateEncoder::begin_frame(char kind, Moment now) {
    frame_start_ = bytes_.size();
    bytes_.append(state_layout::frame_head_size, '\0').push_back(kind);
    signed_number(now.steady);
    signed_number(now.wall);
}

void StateEncoder::end_frame() {
    using namespace state_layout;
    char* head = &bytes_[frame_start_];
    const std::string_view payload = std::string_view{bytes_}.substr(frame_start_ + frame_head_size);
    save(head, static_cast<std::uint32_t>(payload.size()));
    save(head + 4, static_cast<std::uint32_t>(checksum({head, 4})));
    save(head + 8, checksum(payload));
}

void StateEncoder::number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
}

void StateEncoder::signed_number(std::int64_t value) {
    number(static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63));
}

void StateEncoder::text(std::string_view value) {
    number(value.size());
    bytes_ += value;
}

void StateEncoder::hash(const KeyHash& key) {
    char words[12];
    state_layout::save(words, key.place);
    state_layout::save(words + 4, key.route);
    state_layout::save(words + 8, key.check);
    bytes_.append(words, sizeof words);
}

}  // namespace headgate
