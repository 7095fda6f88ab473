#include "message/local_reply.hpp"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/text.hpp"

namespace headgate {
namespace {

constexpr std::string_view problem_json = "application/problem+json";

bool looks_like_json(std::string_view body) {
    const std::size_t first = body.find_first_not_of(" \t\r\n");
    return first != std::string_view::npos && (body[first] == '{' || body[first] == '[') &&
           !body.substr(first).starts_with("{limit}") && !body.substr(first).starts_with("{retry_after}");
}

}  // namespace

std::string_view reason_phrase(unsigned status) {
    switch (status) {
        case 200: return "OK";
        case 204: return "No Content";
        case 302: return "Found";
        case 400: return "Bad Request";
        case 401: return "Unauthorized";
        case 402: return "Payment Required";
        case 403: return "Forbidden";
        case 404: return "Not Found";
        case 405: return "Method Not Allowed";
        case 408: return "Request Timeout";
        case 409: return "Conflict";
        case 413: return "Content Too Large";
        case 414: return "URI Too Long";
        case 417: return "Expectation Failed";
        case 421: return "Misdirected Request";
        case 422: return "Unprocessable Content";
        case 423: return "Locked";
        case 429: return "Too Many Requests";
        case 431: return "Request Header Fields Too Large";
        case 451: return "Unavailable For Legal Reasons";
        case 500: return "Internal Server Error";
        case 501: return "Not Implemented";
        case 502: return "Bad Gateway";
        case 503: return "Service Unavailable";
        case 504: return "Gateway Timeout";
        case 505: return "HTTP Version Not Supported";
        default: return {};
    }
}

void LocalReply::start(unsigned status, std::string_view content_type, std::string_view body) {
    head_.status = status;
    head_.reason = reason_phrase(status);
    head_.fields.clear();
    content_type_ = content_type;
    body_ = body;
}

void LocalReply::begin_problem_body(std::string_view type) {
    body_.append(R"({"type": ")").append(type).append(R"(", "title": ")");
    body_.append(head_.reason.empty() ? "Request Refused" : head_.reason);
    body_.append(R"(", "status": )").append(Digits{head_.status});
}

void LocalReply::start_problem(unsigned status, std::string_view detail) {
    start(status, problem_json);
    begin_problem_body("about:blank");
    body_ += R"(, "detail": )";
    append_json_string(body_, detail);
    body_ += "}\n";
}

void LocalReply::start_refusal(const Decision& decision) {
    std::size_t first = 0;
    while (first < decision.size() && !decision.refuses(first)) ++first;
    const LimitSpec* limit = first < decision.size() ? &decision.limit(first) : nullptr;
    start(limit != nullptr ? limit->refusal.status.value_or(429) : 429, problem_json);

    std::string_view retry_after;
    if (decision.verdict.retry_after != never) {
        retry_after = retry_after_.set(std::max<std::uint64_t>(seconds_rounded_up(decision.verdict.retry_after), 1));
    }
    if (limit != nullptr && limit->refusal.body) {
        write_custom_body(*limit, retry_after);
    } else {
        write_default_body(decision, first, retry_after);
    }
    if (limit != nullptr) add_custom_fields(limit->refusal);
    if (!retry_after.empty() && !head_.fields.find("Retry-After")) {
        head_.fields.add("Retry-After", retry_after, FieldId::other);
    }
}

void LocalReply::write_default_body(const Decision& decision, std::size_t first, std::string_view retry_after) {
    std::size_t second = first + 1;
    while (second < decision.size() && !decision.refuses(second)) ++second;
    const bool by_one_limit = first < decision.size() && second == decision.size();
    if (by_one_limit && last_refusal_.status == head_.status && last_refusal_.limit == decision.limit(first).name) {
        body_.append(last_refusal_.start);
    } else {
        begin_default_body(decision);
        if (by_one_limit) last_refusal_.remember(head_.status, decision.limit(first).name, body_);
    }
    if (!retry_after.empty()) body_.append(R"(, "retry_after": )").append(retry_after);
    body_ += "}\n";
}

void LocalReply::begin_default_body(const Decision& decision) {
    begin_problem_body("https://iana.org/assignments/http-problem-types#quota-exceeded");
    body_ += R"(, "violated-policies": [)";
    for (std::size_t i = 0; i < decision.size(); ++i) {
        if (!decision.refuses(i)) continue;
        if (body_.back() != '[') body_ += ", ";
        append_json_string(body_, decision.limit(i).name);
    }
    body_ += ']';
}

void LocalReply::write_custom_body(const LimitSpec& limit, std::string_view retry_after) {
    constexpr std::string_view wait_mark = "{retry_after}";
    constexpr std::string_view limit_mark = "{limit}";
    std::string_view rest = *limit.refusal.body;
    const bool is_json = looks_like_json(rest);
    content_type_ = is_json ? "application/json" : "text/plain; charset=utf-8";
    while (!rest.empty()) {
        std::size_t used = std::min(rest.find('{', 1), rest.size());
        if (rest.starts_with(wait_mark)) {
            body_ += !retry_after.empty() ? retry_after : is_json ? "null" : "never";
            used = wait_mark.size();
        } else if (rest.starts_with(limit_mark)) {
            body_ += limit.name;
            used = limit_mark.size();
        } else {
            body_ += rest.substr(0, used);
        }
        rest.remove_prefix(used);
    }
}

void LocalReply::add_custom_fields(const CustomRefusal& custom) {
    if (!custom.content_type.empty()) content_type_ = custom.content_type;
    for (const auto& [name, value] : custom.headers) {
        if (equals_ignoring_case(name, "Content-Type")) {
            content_type_ = value;
        } else {
            head_.fields.add(name, value);
        }
    }
}

void LocalReply::allow_origin(const RequestHead& request) {
    const std::optional<std::string_view> origin = request.fields.find(FieldId::origin);
    if (!origin || head_.fields.find("Access-Control-Allow-Origin")) return;
    head_.fields.add("Access-Control-Allow-Origin", *origin);
    // Without it, a script that sent cookies sees a network error. The reply holds nothing of the upstream's.
    head_.fields.add("Access-Control-Allow-Credentials", "true");
    head_.fields.add("Access-Control-Expose-Headers",
                     "Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, RateLimit, "
                     "RateLimit-Policy, X-Request-Id");
    head_.fields.add("Vary", "Origin");
}

std::size_t LocalReply::write_to(ClientStream& stream, WallTime now) {
    const bool may_have_body = head_.status != 204 && head_.status != 304;
    const bool sends_body = may_have_body && stream.request().head.method != "HEAD";
    head_.fields.add("Date", date(now), FieldId::other);
    if (may_have_body && !content_type_.empty()) head_.fields.add("Content-Type", content_type_, FieldId::other);
    if (may_have_body && !sends_body) head_.fields.add("Content-Length", length_.set(body_.size()));
    stream.begin_reply(head_, sends_body ? Framing::of_length(body_.size()) : Framing{});
    if (sends_body) stream.write_body(body_);
    stream.end_reply(nullptr);
    return sends_body ? body_.size() : 0;
}

std::string_view LocalReply::date(WallTime now) {
    const auto second = std::chrono::floor<std::chrono::seconds>(now);
    if (second != dated_ || date_.empty()) {
        dated_ = second;
        date_ = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(second.time_since_epoch().count()));
    }
    return date_;
}

}  // namespace headgate
