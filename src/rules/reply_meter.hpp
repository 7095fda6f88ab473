#pragma once

#include <memory>
#include <string_view>

#include "limit/charges.hpp"
#include "limit/ticket.hpp"
#include "message/head.hpp"

namespace headgate {

class Rules;

// Watches one reply go by and settles the charges that have `count` or `settle`. It holds no byte back.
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
    // The body has ended, or was cut. Settles the rest by what was seen.
    void on_end(Instant now);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace headgate
