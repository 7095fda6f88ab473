#pragma once

#include <string>

#include "limit/charges.hpp"
#include "limit/verdict.hpp"
#include "message/digits.hpp"
#include "message/head.hpp"
#include "settings/settings.hpp"

namespace headgate {

// A verdict, with what is needed to put it in words.
struct Decision {
    const LimitSpecs& limits;
    const Charges& charges;
    const Verdict& verdict;
    Instant at;

    [[nodiscard]] std::size_t size() const { return verdict.outcomes.size(); }
    [[nodiscard]] const LimitSpec& limit(std::size_t i) const { return limits[charges[i].limit]; }
    [[nodiscard]] bool refuses(std::size_t i) const { return !verdict.outcomes[i].allowed && !limit(i).dry_run; }
    [[nodiscard]] bool would_refuse(std::size_t i) const { return !verdict.outcomes[i].allowed && limit(i).dry_run; }
};

[[nodiscard]] constexpr std::uint64_t seconds_rounded_up(Duration length) {
    return length <= Duration{} ? 0
                                : static_cast<std::uint64_t>(std::chrono::ceil<std::chrono::seconds>(length).count());
}

// Writes the fields that tell a client where it stands, and keeps their text until it is next used.
class LimitHeaders {
public:
    // `now` may be well after the decision, if the upstream was slow.
    void prepare(const LimitHeaderStyle& style, const Decision& decision, Instant now);
    void clear() { has_x_ratelimit_ = has_ietf_ = false; }

    // Whether one of these takes the place of that field of the upstream's.
    [[nodiscard]] bool replaces(const Field& field) const {
        return (has_x_ratelimit_ && field.id == FieldId::x_ratelimit) || (has_ietf_ && field.id == FieldId::ratelimit);
    }
    void add_to(Fields& fields) const;

private:
    void prepare_x_ratelimit(bool as_epoch, const Decision& decision, Instant now);
    void prepare_ietf(const Decision& decision, Instant now);

    bool has_x_ratelimit_ = false;
    bool has_ietf_ = false;
    Digits limit_;
    Digits remaining_;
    Digits reset_;
    std::string policies_;
    std::string standings_;
};

}  // namespace headgate
