#pragma once

#include <string>

#include "message/client_stream.hpp"

namespace headgate {

// A request's body on its way through. A short one is also kept, for limits that read it and for a second attempt.
class RequestBody {
public:
    void start(ClientStream& client, std::uint64_t most);
    void release();

    // Reads on, for as long as all of it can be kept. Answers `more` when it stopped only to let others have a turn.
    [[nodiscard]] BodyPiece::Next collect();
    [[nodiscard]] std::string_view collected() const { return kept_; }

    [[nodiscard]] BodyPiece next();
    // Makes `next` start again. False when some of it is gone.
    [[nodiscard]] bool rewind();
    // After a 101: what follows is not a body, and has no maximum.
    void become_tunnel();

    // What to answer after `broken`.
    [[nodiscard]] HttpError error() const { return error_; }

private:
    BodyPiece read();

    ClientStream* client_ = nullptr;
    std::uint64_t allowance_ = 0;
    std::string kept_;
    bool kept_is_given_ = false;
    bool keeping_ = false;
    bool lost_some_ = false;
    bool ended_ = false;
    HttpError error_;
};

}  // namespace headgate
