#include "proxy/request_body.hpp"

#include <utility>

#include "rules/evaluation.hpp"
#include "settings/settings.hpp"

namespace headgate {
namespace {

constexpr std::size_t most_idle_capacity = 4096;
constexpr int pieces_per_turn = 4096;
constexpr HttpError body_past_maximum{413, "the body is past max.body"};
constexpr HttpError body_too_long_to_inspect{413,
                                             "a limit reads this request's body, which must then be 64 KiB or less"};

}  // namespace

void RequestBody::start(ClientStream& client, std::uint64_t most) {
    const Framing framing = client.request().body;
    client_ = &client;
    allowance_ = most;
    kept_is_given_ = lost_some_ = false;
    keeping_ = framing.length <= max_inspected_body;
    ended_ = framing.is_empty();
    error_ = framing.length > most ? body_past_maximum : HttpError{};
}

void RequestBody::release() {
    kept_.clear();
    if (kept_.capacity() > most_idle_capacity) kept_.shrink_to_fit();
}

BodyPiece RequestBody::read() {
    if (ended_) return {{}, BodyPiece::Next::end};
    const BodyPiece piece = client_->read_body();
    if (piece.next == BodyPiece::Next::broken || piece.bytes.size() > allowance_) {
        error_ =
            piece.bytes.size() > allowance_ ? body_past_maximum : HttpError{400, "the body is cut short or malformed"};
        return {{}, BodyPiece::Next::broken};
    }
    allowance_ -= piece.bytes.size();
    ended_ = piece.next == BodyPiece::Next::end;
    keeping_ = keeping_ && kept_.size() + piece.bytes.size() <= max_inspected_body;
    if (keeping_) kept_ += piece.bytes;
    lost_some_ = lost_some_ || (!keeping_ && !piece.bytes.empty());
    return piece;
}

BodyPiece::Next RequestBody::collect() {
    BodyPiece::Next next = BodyPiece::Next::more;
    for (int pieces = 0; keeping_ && next == BodyPiece::Next::more && pieces < pieces_per_turn; ++pieces)
        next = read().next;
    if (keeping_) return next;
    error_ = body_too_long_to_inspect;
    return BodyPiece::Next::broken;
}

BodyPiece RequestBody::next() {
    if (!std::exchange(kept_is_given_, true) && !kept_.empty()) return {kept_, BodyPiece::Next::more};
    return read();
}

bool RequestBody::rewind() {
    kept_is_given_ = false;
    return !lost_some_;
}

void RequestBody::become_tunnel() {
    allowance_ = no_maximum;
    keeping_ = ended_ = false;
}

}  // namespace headgate
