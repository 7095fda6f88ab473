#include "http1/head_parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <limits>

#include "base/text.hpp"
#include "message/validity.hpp"

namespace headgate {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

std::string_view as_view(beast::string_view text) {
    return {text.data(), text.size()};
}

// Beast's parser, for the head alone, keeping nothing but views.
template <bool is_request>
class ViewingParser final : public http::basic_parser<is_request> {
public:
    explicit ViewingParser(Fields& fields) : fields_{fields} {
        this->header_limit(std::numeric_limits<std::uint32_t>::max());
        this->body_limit(boost::none);
        fields.clear();
    }

    beast::error_code parse(std::string_view text) {
        text_ = text;
        beast::error_code error;
        const std::size_t used = this->put(boost::asio::const_buffer{text.data(), text.size()}, error);
        if (!error && (used != text.size() || !this->is_header_done())) error = http::error::bad_field;
        return error;
    }

    // The method and the target, or nothing and the reason.
    std::string_view first;
    std::string_view second;
    unsigned status = 0;
    int version = 0;

private:
    void on_request_impl(http::verb /*verb*/, beast::string_view method, beast::string_view target, int http_version,
                         beast::error_code& /*error*/) override {
        first = as_view(method);
        second = as_view(target);
        version = http_version;
    }
    void on_response_impl(int code, beast::string_view reason, int http_version,
                          beast::error_code& /*error*/) override {
        status = static_cast<unsigned>(code);
        second = as_view(reason);
        version = http_version;
    }
    // Beast joins a folded value in a buffer of its own, or skips the fold when it comes first.
    [[nodiscard]] bool is_folded(std::string_view name, std::string_view value) const {
        if (value.empty() || value.data() == name.data() + name.size() + 2) return false;
        const std::less<> before;
        if (before(value.data(), text_.data()) || !before(value.data(), text_.data() + text_.size())) return true;
        return std::string_view{name.data(), value.data()}.find('\n') != std::string_view::npos;
    }
    void on_field_impl(http::field /*known*/, beast::string_view name, beast::string_view value,
                       beast::error_code& error) override {
        if (is_folded(as_view(name), as_view(value))) error = http::error::bad_obs_fold;
        if (!error) fields_.add(as_view(name), as_view(value));
    }
    // Later versions of Beast require it, so it has no `override`. Bodies never come this way.
    void on_trailer_field_impl(http::field, beast::string_view, beast::string_view, beast::error_code&) {}  // NOLINT
    void on_header_impl(beast::error_code&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, beast::error_code&) override {}
    std::size_t on_body_impl(beast::string_view, beast::error_code&) override { return 0; }
    void on_chunk_header_impl(std::uint64_t, beast::string_view, beast::error_code&) override {}
    std::size_t on_chunk_body_impl(std::uint64_t, beast::string_view, beast::error_code&) override { return 0; }
    void on_finish_impl(beast::error_code&) override {}

    Fields& fields_;
    std::string_view text_;
};

Fault explain_parse_error(beast::error_code error, std::string_view text) {
    if (error == http::error::bad_version) {
        const std::string_view line = text.substr(0, text.find('\r'));
        const bool is_later = line.ends_with(" HTTP/2.0") || line.ends_with(" HTTP/3.0");
        if (is_later) return {505, "this connection speaks HTTP/1.0 and HTTP/1.1"};
    }
    if (error == http::error::bad_content_length || error == http::error::bad_transfer_encoding) {
        return {400, "Content-Length or Transfer-Encoding is invalid, or they conflict"};
    }
    if (error == http::error::bad_obs_fold) return {400, "a header field is folded over two lines"};
    if (error == http::error::bad_field || error == http::error::bad_value) return {400, "a header field is malformed"};
    return {400, "the request's head is malformed"};
}

bool is_only_chunked(const Fields& fields) {
    return fields.count(FieldId::transfer_encoding) == 1 &&
           equals_ignoring_case(*fields.find(FieldId::transfer_encoding), "chunked");
}

Fault read_request_framing(const Fields& fields, int version, Framing& body) {
    if (fields.has(FieldId::transfer_encoding)) {
        if (fields.has(FieldId::content_length)) return {400, "it has both Content-Length and Transfer-Encoding"};
        if (version == 10) return {400, "HTTP/1.0 has no Transfer-Encoding"};
        if (!is_only_chunked(fields)) return {400, "the only Transfer-Encoding understood is chunked"};
        body = {Framing::Kind::chunked};
    } else if (fields.has(FieldId::content_length)) {
        const auto length = parse_integer<std::uint64_t>(*fields.find(FieldId::content_length));
        if (!length || fields.count(FieldId::content_length) > 1) return {400, "Content-Length must be one number"};
        body = Framing::of_length(*length);
    }
    return {};
}

// Turns `http://host/path` into a path and a host, as RFC 9112 section 3.2.2 asks of a proxy.
void take_host_from_target(std::string& text, RequestHead& head) {
    const std::size_t scheme = starts_with_ignoring_case(head.target, "http://")    ? 7
                               : starts_with_ignoring_case(head.target, "https://") ? 8
                                                                                    : 0;
    const std::string_view rest = head.target.substr(scheme);
    const std::size_t host_size = std::min(rest.find_first_of("/?"), rest.size());
    if (scheme == 0 || host_size == 0) return;
    head.host = rest.substr(0, host_size);
    head.target = rest.substr(host_size);
    if (head.target.starts_with('/')) return;
    // The path is empty: the host moves one byte back, over the scheme's slash, to make room for a new one.
    char* const host = text.data() + (head.host.data() - text.data());
    std::copy(host, host + host_size, host - 1);
    host[host_size - 1] = '/';
    head.host = {host - 1, host_size};
    head.target = {host + host_size - 1, head.target.size() + 1};
}

Fault read_request_host(std::string& text, int version, RequestHead& head) {
    if (head.fields.count(FieldId::host) > 1) return {400, "it has more than one Host"};
    head.host = head.fields.find(FieldId::host).value_or("");
    if (head.host.empty() && version == 11) return {400, "HTTP/1.1 requires a Host"};
    if (!head.target.starts_with('/')) take_host_from_target(text, head);
    return {};
}

// Inside a tunnel that speaks HTTP, requests would pass no limit.
bool asks_for_a_tunnel(const Fields& fields) {
    if (fields.count(FieldId::upgrade) != 1 || !fields.lists(FieldId::connection, "upgrade")) return false;
    for (std::string_view rest = *fields.find(FieldId::upgrade); !rest.empty();) {
        const std::string_view protocol = trim(take_until(rest, ','));
        for (const std::string_view carrier : {"h2", "http", "tls"}) {
            if (starts_with_ignoring_case(protocol, carrier)) return false;
        }
    }
    return true;
}

bool keeps_alive(const Fields& fields, int version) {
    return !fields.lists(FieldId::connection, "close") &&
           (version == 11 || fields.lists(FieldId::connection, "keep-alive"));
}

}  // namespace

bool parse_request_head(std::string& text, Request& request) {
    RequestHead& head = request.head;
    ViewingParser<true> parser{head.fields};
    const beast::error_code error = parser.parse(text);
    head.method = parser.first;
    head.target = parser.second;
    head.host = {};
    request.version = parser.version == 10 ? "HTTP/1.0" : "HTTP/1.1";
    request.body = {};
    request.wants_upgrade = false;

    Fault& fault = request.fault;
    fault = error ? explain_parse_error(error, text) : read_request_framing(head.fields, parser.version, request.body);
    if (!fault) fault = read_request_host(text, parser.version, head);
    if (!fault) fault = find_fault(head);
    if (fault) return false;
    request.wants_upgrade = parser.version == 11 && request.body.is_empty() && asks_for_a_tunnel(head.fields);
    return keeps_alive(head.fields, parser.version);
}

std::optional<ReplyShape> parse_reply_head(std::string_view text, bool answers_head, ReplyHead& head,
                                           std::string& scratch) {
    // Beast wants a space after the status even when there is no reason; some servers send none.
    constexpr std::size_t end_of_status = std::string_view{"HTTP/1.1 200"}.size();
    if (text.size() > end_of_status && text[end_of_status] == '\r')
        text = scratch.assign(text).insert(end_of_status, " ");

    ViewingParser<false> parser{head.fields};
    if (parser.parse(text) || parser.status < 100) return std::nullopt;
    head.status = parser.status;
    head.reason = parser.second;

    ReplyShape shape{{}, keeps_alive(head.fields, parser.version)};
    if (answers_head || head.status < 200 || head.status == 204 || head.status == 304) return shape;
    if (head.fields.has(FieldId::transfer_encoding)) {
        if (!is_only_chunked(head.fields) || head.fields.has(FieldId::content_length)) return std::nullopt;
        shape.body = {Framing::Kind::chunked};
    } else if (const auto length = parser.content_length()) {
        shape.body = Framing::of_length(*length);
    } else {
        shape = {{Framing::Kind::until_close}, false};
    }
    return shape;
}

}  // namespace headgate
