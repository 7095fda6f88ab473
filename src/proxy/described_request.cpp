#include "proxy/described_request.hpp"

#include <initializer_list>

#include "base/text.hpp"
#include "message/validity.hpp"

namespace headgate {
namespace {

// The asking proxy sets one of the names and passes the other on from the client, and nothing says which is which.
// So where they disagree, neither is believed.
bool read_agreed_value(const Fields& fields, std::initializer_list<std::string_view> names, std::string_view& value) {
    bool found = false;
    for (const Field& field : fields) {
        for (const std::string_view name : names) {
            if (field.value.empty() || !equals_ignoring_case(field.name, name)) continue;
            if (found && field.value != value) return false;
            value = field.value;
            found = true;
        }
    }
    return true;
}

}  // namespace

HttpError read_described_request(const RequestHead& question, RequestHead& described) {
    described = question;
    if (!read_agreed_value(question.fields, {"X-Forwarded-Method", "X-Original-Method"}, described.method) ||
        !read_agreed_value(question.fields, {"X-Forwarded-Uri", "X-Original-URI"}, described.target) ||
        !read_agreed_value(question.fields, {"X-Forwarded-Host"}, described.host)) {
        return {400, "the X-Forwarded- and X-Original- fields describe different requests"};
    }
    // Each proxy on the way may have added its own.
    std::string_view hosts = described.host;
    described.host = trim(take_until(hosts, ','));
    if (!is_token(described.method)) return {400, "the method described is not valid"};
    return validate_request(described);
}

}  // namespace headgate
