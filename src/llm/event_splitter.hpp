#pragma once

#include <cstddef>
#include <string_view>

namespace headgate::llm {

// Finds the data and the ends of server-sent events, in a stream that comes in pieces. It holds nothing back.
class EventSplitter {
public:
    struct Step {
        // A part of the current event's data. The lines of one event come with nothing between them.
        std::string_view data;
        bool ends_event = false;
        // The event had ended at a CR, and this is its LF from the next piece.
        bool repeats_end = false;
    };

    // Takes some bytes off `bytes`, which is not empty.
    Step next(std::string_view& bytes);

private:
    // How many bytes of the line were read, up to the length of `data:`.
    std::size_t column_ = 0;
    bool is_data_ = true;
    bool after_carriage_return_ = false;
    bool after_event_ = false;
};

}  // namespace headgate::llm
