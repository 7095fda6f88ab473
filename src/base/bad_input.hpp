#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace headgate {

// Something that a user wrote cannot be used. The message says what is wrong and how to fix it.
class BadInput : public std::runtime_error {
public:
    template <class... Arguments>
    explicit BadInput(fmt::format_string<Arguments...> message, Arguments&&... arguments)
        : std::runtime_error{fmt::format(message, std::forward<Arguments>(arguments)...)} {}
};

}  // namespace headgate
