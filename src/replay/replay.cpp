#include "replay/replay.hpp"

#include <algorithm>
#include <utility>

#include "replay/json_report.hpp"
#include "replay/read_ahead.hpp"

namespace headgate {
namespace {

bool tells_clients_by_address(const Rules& rules) {
    return std::any_of(rules.limits.begin(), rules.limits.end(), [](const LimitRule& rule) {
        return rule.is_per(AttributeKind::ip) || rule.is_per(AttributeKind::location) ||
               (rule.is_per(AttributeKind::user) && rule.missing == Missing::ip);
    });
}

}  // namespace

Summary replay_logs(const Config& config, const std::vector<std::string>& logs, const ReplayOptions& options) {
    const Rules& rules = *config.rules;
    OrderedLog log{logs, {looks_at_combined_fields(rules), options.fields}};
    Coverage coverage{rules};
    log.look_ahead(lines_looked_ahead, [&coverage](const LogRecord& record) { return coverage.observe(record); });

    Summary summary;
    summary.limits.resize(rules.limits.size());
    std::string line;
    Simulation simulation{config, coverage, [&](const Replayed& request) {
                              summary.add(request);
                              if (options.follows_peaks) summary.weigh(request, rules);
                              if (!options.on_decision) return;
                              line.clear();
                              append_decision_line(
                                  line, request,
                                  log.file_count() > 1 ? log.file_name(request.record.file) : std::string_view{});
                              options.on_decision(line);
                          }};
    std::uint64_t played = 0;
    ReadAhead reader{log};
    for (LogRecord record; reader.next(record);) {
        simulation.play(record);
        if (++played % requests_between_progress == 0 && options.on_progress)
            options.on_progress(played, reader.share_read());
    }
    simulation.finish();

    const LogFlaws of_requests = std::exchange(summary.flaws, log.flaws());
    summary.flaws.without_client = of_requests.without_client;
    if (tells_clients_by_address(rules)) summary.flaws.from_balancers = of_requests.from_balancers;
    summary.formats = log.formats();
    for (std::size_t file = 0; file < log.file_count(); ++file) summary.logs.push_back(log.file_name(file));
    for (LimitIndex limit = 0; limit < summary.limits.size(); ++limit) {
        summary.limits[limit].clients.catch_up();
        summary.limits[limit].not_judged = coverage.reason(limit);
        summary.limits[limit].missed = coverage.missed(limit);
    }
    return summary;
}

}  // namespace headgate
