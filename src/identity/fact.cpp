#include "identity/fact.hpp"

#include "base/text.hpp"
#include "identity/fingerprint.hpp"

namespace headgate {

void append_shown(std::string& out, std::string_view value, bool secret) {
    if (secret || value.size() > max_shown_value || starts_with_ignoring_case(value, Fingerprint::prefix)) {
        Fingerprint::of(value).append_to(out);
    } else {
        out += value;
    }
}

}  // namespace headgate
