#include <fmt/core.h>

#include "store/state_format.hpp"
#include "store/state_layout.hpp"

namespace headgate {
namespace {

// Far more than any algorithm keeps, and few enough that their sum cannot overflow.
constexpr std::uint64_t max_saved_notches = 1 << 20;
// Beyond every window and any sensible ban.
constexpr Micros longest_downtime = longest_wait / 10;

struct MalformedFrame {};

// Reads a frame's payload, and throws MalformedFrame at anything out of place.
class PayloadReader {
public:
    explicit PayloadReader(std::string_view bytes) : rest_{bytes} {}

    [[nodiscard]] bool at_end() const { return rest_.empty(); }

    std::string_view take(std::uint64_t count) {
        if (count > rest_.size()) throw MalformedFrame{};
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }
    std::uint64_t number(std::uint64_t most = std::uint64_t{1} << 60) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 63; shift += 7) {
            const auto byte = static_cast<unsigned char>(take(1).front());
            value |= std::uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80 && value <= most) return value;
            if (byte < 0x80) break;
        }
        throw MalformedFrame{};
    }
    std::int64_t signed_number() {
        const std::uint64_t folded = number();
        return static_cast<std::int64_t>(folded >> 1) ^ -static_cast<std::int64_t>(folded & 1);
    }
    std::int64_t time(std::int64_t after = 0) {
        const std::int64_t value = after + signed_number();
        if (std::abs(value) >= Tally::time_bound) throw MalformedFrame{};
        return value;
    }
    std::string text() { return std::string{take(number())}; }
    KeyHash key() {
        using state_layout::load;
        const char* words = take(12).data();
        return {load<std::uint32_t>(words), load<std::uint32_t>(words + 4), load<std::uint32_t>(words + 8) & ~3U};
    }

private:
    std::string_view rest_;
};

// Plays frames into tables.
class StateRebuilder {
public:
    void apply(PayloadReader payload) {
        const char kind = payload.take(1).front();
        const Moment written{payload.time(), payload.time()};
        if (kind == state_layout::roster_frame) {
            apply_roster(payload);
        } else if (kind == state_layout::bans_frame) {
            apply_bans(payload);
        } else if (kind == state_layout::tallies_frame) {
            apply_tallies(payload);
        } else if (kind != state_layout::clock_frame) {
            throw MalformedFrame{};
        }
        last_written_ = written;
    }

    void finish(DecodedState& state, Instant now) {
        std::size_t live = 1;
        for (auto& [name, holdings] : limits_) {
            live += holdings.book->bans.size();
            for (const auto& table : holdings.tables) live += table->key_count;
            state.inheritance.holdings.push_back(std::move(holdings));
        }
        state.live_bytes = state.sound_bytes / records_ * live;
        if (!last_written_) return;
        const Micros down = to_micros(now.wall.time_since_epoch()) - last_written_->wall;
        state.inheritance.clock_shift = last_written_->steady + std::clamp<Micros>(down, 0, longest_downtime) -
                                        to_micros(now.steady.time_since_epoch());
    }

private:
    Holdings& read_limit(PayloadReader& payload) {
        const std::string name = payload.text();
        const std::string keyed_by = payload.text();
        Holdings& holdings = limits_[name];
        if (holdings.book == nullptr || holdings.keyed_by != keyed_by) {
            holdings = {name, keyed_by, std::make_shared<LimitBook>(), {}};
        }
        return holdings;
    }

    static std::shared_ptr<Table> read_table(PayloadReader& payload, Holdings& holdings) {
        const std::string format = payload.text();
        for (const auto& table : holdings.tables) {
            if (table->format() == format) return table;
        }
        return holdings.tables.emplace_back(std::make_shared<Table>(format));
    }

    void apply_roster(PayloadReader& payload) {
        std::map<std::string, Holdings> listed;
        while (!payload.at_end()) {
            Holdings& before = read_limit(payload);
            Holdings after{before.name, before.keyed_by, before.book, {}};
            if (payload.number(1) == 0) after.book = std::make_shared<LimitBook>();
            for (std::uint64_t tables = payload.number(); tables > 0; --tables) {
                const auto table = read_table(payload, before);
                after.tables.push_back(payload.number(1) == 1 ? table : std::make_shared<Table>(table->format()));
            }
            listed[before.name] = std::move(after);
        }
        limits_ = std::move(listed);
    }

    void apply_bans(PayloadReader& payload) {
        BanList& bans = read_limit(payload).book->bans;
        for (; !payload.at_end(); ++records_) {
            const KeyHash key = payload.key();
            if (payload.number(1) == 0) {
                bans.lift(key);
                continue;
            }
            const Micros until = payload.signed_number();
            bans.add(key, payload.text(), until);
        }
    }

    void apply_tallies(PayloadReader& payload) {
        const auto table = read_table(payload, read_limit(payload));
        if (!table->outlasts_requests()) throw MalformedFrame{};
        for (; !payload.at_end(); ++records_) {
            const KeyHash key = payload.key();
            Tally tally = read_tally(payload);
            KeyMap& keys = table->shard_of(key).keys;
            KeyEntry* entry = keys.find(key);
            if (!tally.empty()) {
                if (entry == nullptr) ++table->key_count;
                (entry != nullptr ? *entry : keys.insert(key)).tally = std::move(tally);
            } else if (entry != nullptr) {
                keys.erase(*entry);
                --table->key_count;
            }
        }
    }

    static Tally read_tally(PayloadReader& payload) {
        Tally tally;
        Notch notch;
        for (std::uint64_t count = payload.number(max_saved_notches); count > 0; --count) {
            notch.time = payload.time(notch.time);
            notch.value = static_cast<Units>(payload.number(Tally::max_value));
            if (notch.value == 0) throw MalformedFrame{};
            tally.push_back(notch);
        }
        return tally;
    }

    std::map<std::string, Holdings> limits_;
    std::optional<Moment> last_written_;
    std::size_t records_ = 1;
};

// Returns what is wrong with the header, if anything.
std::string read_state_header(std::string_view bytes, KeyHasher& hasher) {
    using namespace state_layout;
    if (!bytes.starts_with(magic) || bytes.size() < secret_at) return "it does not begin as a state file does";
    if (const auto version = load<std::uint32_t>(&bytes[version_at]); version > state_format_version) {
        throw NewerStateFormat{
            fmt::format("has format {}, and this headgate reads only up to format {}", version, state_format_version)};
    }
    if (bytes.size() < header_size ||
        load<std::uint64_t>(&bytes[header_checksum_at]) != checksum(bytes.substr(0, header_checksum_at))) {
        return "its header is corrupt";
    }
    KeyHasher::Secret secret;
    bytes.copy(secret.data(), secret.size(), secret_at);
    hasher = KeyHasher{secret};
    return {};
}

}  // namespace

DecodedState decode_state(std::string_view bytes, Instant now) {
    using namespace state_layout;
    DecodedState state;
    if (bytes.empty()) return state;
    state.damage = read_state_header(bytes, state.inheritance.hasher);
    if (!state.damage.empty()) return state;

    StateRebuilder rebuilder;
    state.sound_bytes = header_size;
    const auto note_damage = [&] {
        if (state.damage.empty()) state.damage = fmt::format("the frame at byte {} is corrupt", state.sound_bytes);
    };
    for (std::string_view rest = bytes.substr(header_size); rest.size() >= frame_head_size;) {
        if (load<std::uint32_t>(&rest[4]) != static_cast<std::uint32_t>(checksum(rest.substr(0, 4)))) {
            // After a power cut a file may end in zeros where its last blocks should be.
            if (rest.find_first_not_of('\0') != std::string_view::npos) note_damage();
            break;
        }
        const std::size_t length = load<std::uint32_t>(rest.data());
        if (length > rest.size() - frame_head_size) break;
        const std::string_view payload = rest.substr(frame_head_size, length);
        try {
            if (load<std::uint64_t>(&rest[8]) != checksum(payload)) throw MalformedFrame{};
            rebuilder.apply(PayloadReader{payload});
        } catch (const MalformedFrame&) {
            note_damage();
        }
        rest.remove_prefix(frame_head_size + length);
        state.sound_bytes += frame_head_size + length;
    }
    rebuilder.finish(state, now);
    return state;
}

}  // namespace headgate
