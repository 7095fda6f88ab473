#include "replay/log_record.hpp"

#include <cstring>

#include "base/text.hpp"

namespace headgate {
namespace {

using HeaderLengths = std::array<std::uint32_t, 2>;

}  // namespace

void LogRecord::clear() {
    address.reset();
    status = 0;
    was_refused = false;
    bytes.reset();
    duration.reset();
    parts_ = {};
    headers_offset_ = 0;
    is_forwarded_ = false;
    text_.clear();
    costs_.reset();
}

void LogRecord::set(Part part, std::string_view text) {
    parts_[static_cast<std::size_t>(part)] = {headers_offset_, static_cast<std::uint32_t>(text.size())};
    text_.insert(headers_offset_, text);
    headers_offset_ += static_cast<std::uint32_t>(text.size());
}

void LogRecord::add_header(std::string_view name, std::string_view value) {
    const HeaderLengths lengths{static_cast<std::uint32_t>(name.size()), static_cast<std::uint32_t>(value.size())};
    text_.append(reinterpret_cast<const char*>(lengths.data()), sizeof lengths).append(name).append(value);
}

void LogRecord::note_forwarded_for(std::string_view list) {
    const auto first = parse_forwarded_address(trim(take_until(list, ',')));
    is_forwarded_ |= first && first != address;
}

void LogRecord::describe(RequestHead& head, RecordedIdentity& identity) const {
    head.method = get(Part::method);
    head.target = get(Part::target);
    head.host = get(Part::host);
    head.fields.clear();
    for (std::string_view rest = std::string_view{text_}.substr(headers_offset_); !rest.empty();) {
        HeaderLengths lengths;
        std::memcpy(lengths.data(), rest.data(), sizeof lengths);
        rest.remove_prefix(sizeof lengths);
        head.fields.add(rest.substr(0, lengths[0]), rest.substr(lengths[0], lengths[1]));
        rest.remove_prefix(std::size_t{lengths[0]} + lengths[1]);
    }
    if (head.host.empty()) head.host = head.fields.find(FieldId::host).value_or("");
    identity = {get(Part::user), get(Part::location), get(Part::plan), get(Part::client), get(Part::model)};
}

}  // namespace headgate
