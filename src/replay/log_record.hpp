#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/address.hpp"
#include "base/time.hpp"
#include "identity/request_facts.hpp"
#include "replay/logged_costs.hpp"

namespace headgate {

// One request as a log has it. Its texts share one allocation, which is kept when the record is reused.
class LogRecord {
public:
    // `client` is a name in place of an address.
    enum class Part : std::uint8_t { method, host, target, user, location, plan, client, model };

    void clear();
    void set(Part part, std::string_view text);
    void add_header(std::string_view name, std::string_view value);
    // Takes note of X-Forwarded-For, whether or not it is kept as a header.
    void note_forwarded_for(std::string_view list);
    LoggedCosts& edit_costs() { return *(costs_ ? costs_ : costs_ = std::make_unique<LoggedCosts>()); }

    [[nodiscard]] std::string_view get(Part part) const {
        const Extent extent = parts_[static_cast<std::size_t>(part)];
        return {text_.data() + extent.offset, extent.size};
    }
    [[nodiscard]] bool has_client() const { return address || !get(Part::client).empty(); }
    // A private address that forwards for another is no client.
    [[nodiscard]] bool is_from_balancer() const { return is_forwarded_ && address && address->is_private(); }
    // Null where the line has none.
    [[nodiscard]] const LoggedCosts* costs() const { return costs_.get(); }
    [[nodiscard]] std::size_t footprint() const {
        return sizeof *this + text_.capacity() + (costs_ ? costs_->footprint() : 0);
    }
    // A record comes back minutes of log after it was last touched, and is no longer in the cache.
    void prefetch() const {
        constexpr std::size_t cache_line = 64;
        const auto* start = reinterpret_cast<const char*>(this);
        for (std::size_t at = 0; at < sizeof *this; at += cache_line) __builtin_prefetch(start + at);
    }
    void prefetch_text() const { __builtin_prefetch(text_.data()); }
    // Both are views of this record.
    void describe(RequestHead& head, RecordedIdentity& identity) const;

    WallTime time;
    // Which of the logs, and where in it.
    std::uint32_t file = 0;
    std::uint64_t line = 0;
    std::optional<IpAddress> address;
    // 0 where the log has none.
    std::uint16_t status = 0;
    // The gateway refused it then, so its status and size are not the upstream's.
    bool was_refused = false;
    std::optional<std::uint64_t> bytes;
    std::optional<Duration> duration;

private:
    struct Extent {
        std::uint32_t offset = 0;
        std::uint32_t size = 0;
    };

    std::array<Extent, 8> parts_{};
    // From here on each header is its two lengths, its name and its value.
    std::uint32_t headers_offset_ = 0;
    bool is_forwarded_ = false;
    std::string text_;
    std::unique_ptr<LoggedCosts> costs_;
};

}  // namespace headgate
