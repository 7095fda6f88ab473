#pragma once

#include <memory>
#include <string_view>

#include "limit/charges.hpp"
#include "limit/ticket.hpp"
#include "message/head.hpp"

namespace headgate {

class Rules;

enum class ReplyEnd {
    complete,
    // The upstream closed or failed first.
    broken,
    // The client left, or the gateway timed out.
    abandoned,
};

// Reads one reply as it passes, and settles the charges that have `count` or `settle`.
// `rules`, `charges` and `ticket` outlive it.
class ReplyMeter {
public:
    ReplyMeter(const Rules& rules, const Charges& charges, Ticket& ticket);
    ~ReplyMeter();

    // The upstream's final head. Settles what the status and the fields alone decide.
    void on_head(const ReplyHead& reply, Instant now);
    // The next piece of the body, without its framing.
    void on_body(std::string_view bytes);
    // In place of `on_body`, where only the size is known.
    void on_body_size(std::uint64_t bytes);
    // The size of the request's body, as far as it was read. It comes before `on_end`.
    void on_request_size(std::uint64_t bytes);
    // Settles the rest. It is called for every request that reached an upstream, even if no head came.
    void on_end(Instant now, ReplyEnd end = ReplyEnd::complete);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace headgate
