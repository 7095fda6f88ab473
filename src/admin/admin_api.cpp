#include "admin/admin_api.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "admin/access.hpp"
#include "admin/dashboard.hpp"
#include "admin/key_route.hpp"
#include "admin/query.hpp"
#include "admin/reports.hpp"
#include "base/text.hpp"
#include "identity/url_text.hpp"

namespace headgate {

namespace {

constexpr std::string_view limits_prefix = "/v1/limits/";
constexpr std::string_view read_methods = "GET, HEAD";
constexpr std::size_t most_bans_listed = 100'000;

// Answers 405 itself when the method is not one of `allowed`.
bool method_is(const RequestHead& head, std::string_view allowed, const HttpCallback& done) {
    for (std::string_view rest = allowed; !rest.empty();) {
        if (trim(take_until(rest, ',')) == head.method) return true;
    }
    HttpReply reply = problem_reply(405, fmt::format("this route takes {}", allowed));
    reply.headers.emplace_back("Allow", allowed);
    done(std::move(reply));
    return false;
}

HttpReply no_such_route() {
    return problem_reply(404,
                         "no such route; there are /, /healthz, /readyz, /metrics, /v1/status, /v1/limits, "
                         "/v1/limits/NAME/key, /v1/limits/NAME/top, /v1/bans and /v1/reload");
}

}  // namespace

AdminApi::AdminApi(AdminBackend& gateway, Metrics& metrics, Executor& control)
    : gateway_{gateway}, metrics_{metrics}, control_{control}, started_{control.now()} {}

void AdminApi::handle(const HttpRequest& request, HttpCallback done) {
    const HttpCallback answer = [send = std::move(done)](HttpReply reply) {
        send(with_safety_headers(std::move(reply)));
    };
    std::optional<HttpReply> refusal = check_access(request.head, gateway_.config()->settings.admin.value());
    refusal ? answer(std::move(*refusal)) : route(request.head, answer);
}

void AdminApi::route(const RequestHead& head, const HttpCallback& done) {
    const std::string_view path = head.path();
    const auto is_read = [&] { return method_is(head, read_methods, done); };
    if (path == "/healthz") {
        if (is_read()) done(text_reply(200, "ok\n"));
    } else if (path == "/readyz") {
        if (is_read()) done(gateway_.is_ready() ? text_reply(200, "ok\n") : text_reply(503, "not ready\n"));
    } else if (path == "/metrics") {
        if (is_read()) done(metrics_report(gateway_, metrics_, started_.wall));
    } else if (path == "/v1/status") {
        if (is_read()) done(status_report(gateway_, metrics_, control_.now().steady - started_.steady));
    } else if (path == "/v1/limits") {
        if (is_read()) done(limits_report(gateway_, metrics_));
    } else if (path.starts_with(limits_prefix)) {
        route_limit(head, path.substr(limits_prefix.size()), done);
    } else if (path == "/v1/bans") {
        if (is_read()) list_bans(head, done);
    } else if (path == "/v1/reload") {
        if (!method_is(head, "POST", done)) return;
        gateway_.reload([done](const ReloadStatus& status) { done(reload_report(status)); });
    } else if (std::optional<HttpReply> file = find_dashboard_file(path)) {
        if (is_read()) done(std::move(*file));
    } else {
        done(no_such_route());
    }
}

void AdminApi::route_limit(const RequestHead& head, std::string_view rest, const HttpCallback& done) {
    std::string name;
    append_decoded(name, take_until(rest, '/'), Plus::literal);
    if (rest != "top" && rest != "key") return done(no_such_route());

    const std::shared_ptr<const Config> config = gateway_.config();
    const LimitSpecs& limits = *config->limits;
    const auto found =
        std::find_if(limits.begin(), limits.end(), [&](const LimitSpec& limit) { return limit.name == name; });
    if (found == limits.end()) {
        return done(problem_reply(404, fmt::format("no limit is named '{}'; GET /v1/limits lists them", name)));
    }
    const auto limit = static_cast<LimitIndex>(found - limits.begin());
    if (rest == "top") {
        if (method_is(head, read_methods, done)) done(top_report(metrics_, limit, control_.now().steady));
    } else if (method_is(head, "GET, HEAD, PUT, DELETE", done)) {
        handle_key_route(head, limit, gateway_, control_, done);
    }
}

void AdminApi::list_bans(const RequestHead& head, const HttpCallback& done) {
    QueryParameters parameters = parse_query(head.query());
    const std::optional<std::string> asked = take_parameter(parameters, "max");
    const std::optional<std::size_t> most = asked ? parse_integer<std::size_t>(*asked) : most_bans_listed;
    if (!most || *most > most_bans_listed || !parameters.empty()) {
        return done(problem_reply(400, fmt::format("the only parameter is max, a number up to {}", most_bans_listed)));
    }
    const Instant now = control_.now();
    gateway_.counters().list_bans(now, [done, now, most = *most](std::optional<std::vector<Ban>> bans) {
        done(bans ? bans_report(std::move(*bans), most, now.wall) : store_unreachable());
    });
}

}  // namespace headgate
