#include "replay/suggest.hpp"

#include "base/bad_input.hpp"
#include "config/quantities.hpp"
#include "replay/limit_search.hpp"
#include "replay/text_report.hpp"

namespace headgate {
namespace {

// The logs, reduced to who asked when.
struct Census {
    bool by_user = false;
    std::uint64_t requests = 0;
    WallTime first;
    WallTime last;
    Traffic traffic;
};

bool mostly_names_users(OrderedLog& log) {
    std::size_t lines = 0;
    std::size_t with_user = 0;
    std::size_t with_client = 0;
    log.look_ahead(lines_looked_ahead, [&](const LogRecord& record) {
        ++lines;
        if (!record.get(LogRecord::Part::user).empty()) ++with_user;
        if (record.has_client()) ++with_client;
        return true;
    });
    return 2 * with_user > lines || with_user > with_client;
}

Census take_census(OrderedLog& log, const ProgressListener& on_progress) {
    Census census{.by_user = mostly_names_users(log)};
    const AddressPolicy addresses;
    absl::flat_hash_map<std::uint64_t, Traffic::Client> numbers;
    std::string key;
    for (LogRecord record; log.next(record);) {
        // As a limit would key it: the address stands in for a missing user.
        const std::string_view user = census.by_user ? record.get(LogRecord::Part::user) : std::string_view{};
        if (user.empty() && !record.has_client()) continue;
        key = user.empty() ? "ip=" : "user=";
        key += user.empty() ? record.get(LogRecord::Part::client) : user;
        if (user.empty() && record.address) addresses.append_client(key, *record.address);
        const auto number = numbers.try_emplace(std::hash<std::string>{}(key), numbers.size()).first->second;
        census.traffic.add(record.time, number);
        census.last = record.time;
        if (census.requests++ == 0) census.first = record.time;
        if (census.requests % requests_between_progress == 0 && on_progress)
            on_progress(census.requests, log.share_read());
    }
    if (census.requests == 0)
        throw BadInput{"no line has an `ip` or a `user`, so clients cannot be told apart; log one of them"};
    return census;
}

std::string limit_as_yaml(std::string_view name, const ProposedLimit& limit, bool by_user) {
    const std::string window = describe_window({limit.window});
    const auto peak_of = [&limit](std::size_t percent) {
        return grouped(limit.peaks[limit.peaks.size() * (100 - percent) / 100]);
    };
    const std::string effect = limit.clients_refused == 0
                                   ? "nobody"
                                   : fmt::format("{} from {}", grouped(limit.requests_refused, "request"),
                                                 grouped(limit.clients_refused, "client"));
    return fmt::format(
        "  # In its busiest {}, half of the clients sent at most {}, 90% at most {} and 99% at most {}; the heaviest "
        "sent {}.\n"
        "  # This limit would have refused {}.\n"
        "  - name: {}\n"
        "    per: {}\n"
        "    rate: {}/{}\n"
        "    algorithm: {}\n",
        window, peak_of(50), peak_of(90), peak_of(99), grouped(limit.peaks.front()), effect, name,
        by_user ? "user" : "ip", limit.amount, window,
        limit.algorithm() == Algorithm::sliding_log ? "sliding_log" : "sliding_window");
}

}  // namespace

Suggestion suggest_rules(const std::vector<std::string>& logs, unsigned basis_points,
                         const ProgressListener& on_progress) {
    OrderedLog log{logs, false};
    const Census census = take_census(log, on_progress);
    const std::size_t clients = census.traffic.clients();
    const std::size_t most_refused = clients * basis_points / 10'000;
    const Proposal proposal = search_limits(census.traffic, most_refused);

    std::string rules = fmt::format(
        "# Suggested for {} by {}, {}.\n"
        "# Together these limits would have refused {} ({}) from {} ({}; at most {}% was asked for).\n",
        grouped(census.requests, "request"), grouped(clients, "client"), describe_period(census.first, census.last),
        grouped(proposal.requests_refused, "request"), share_of(proposal.requests_refused, census.requests),
        grouped(proposal.clients_refused, "client"), share_of(proposal.clients_refused, clients), basis_points / 100.0);
    if (most_refused == 0) {
        rules +=
            "# That share is less than one client, so the limits only just admit the heaviest. Try a larger "
            "--affect.\n";
    } else if (proposal.clients_refused == 0) {
        rules +=
            "# More clients than that are equally heavy, so the limits only just admit them. Try a larger --affect.\n";
    }
    rules +=
        "# To see whom they hit, run `headgate replay` with this file. To try them live, add `mode: dry_run` to "
        "each.\n\n"
        "listen: 127.0.0.1:8080\n"
        "upstream: http://127.0.0.1:9000  # Put your API here.\n\n";
    if (census.by_user) rules += "clients:\n  user: header:X-API-Key  # Say here where a request names its user.\n\n";
    rules += "limits:\n" + limit_as_yaml("burst", proposal.burst, census.by_user) + '\n' +
             limit_as_yaml("sustained", proposal.sustained, census.by_user);
    return {std::move(rules), log.flaws()};
}

}  // namespace headgate
