#include "metrics/metrics.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace headgate {

namespace {

// One worker's counts. Its lock is contended only for the moment that a reader takes to copy them.
struct alignas(64) Sheet {
    std::mutex mutex;
    bool closed = false;
    VerdictTally verdicts;
    std::vector<LimitTally> limits;
    std::vector<ServerTally> servers;
};

class SheetRecorder final : public Recorder {
public:
    SheetRecorder(std::shared_ptr<Sheet> sheet, std::shared_ptr<const LimitSpecs> limits)
        : sheet_{std::move(sheet)}, limits_{std::move(limits)} {}
    ~SheetRecorder() override {
        const std::lock_guard lock{sheet_->mutex};
        sheet_->closed = true;
    }

    void on_verdict(const Charges& charges, const Verdict& verdict, Instant now) override {
        const std::lock_guard lock{sheet_->mutex};
        ++counter_for(verdict);
        for (std::size_t i = 0; i < charges.size(); ++i) {
            count_charge(charges[i], i < verdict.outcomes.size() ? verdict.outcomes[i] : Outcome{}, verdict,
                         now.steady);
        }
    }

    void on_upstream_failure(std::size_t server, UpstreamFailure failure) override {
        const std::lock_guard lock{sheet_->mutex};
        ++sheet_->servers[server].failures[static_cast<std::size_t>(failure)];
    }

    void on_finished(const FinishedRequest& request) override {
        const std::lock_guard lock{sheet_->mutex};
        ServerTally& tally = request.server ? sheet_->servers[*request.server] : sheet_->servers.back();
        tally.count_status(request.status, 1);
        tally.duration.record(request.duration);
        if (request.upstream_latency) tally.upstream_latency.record(*request.upstream_latency);
    }

private:
    std::uint64_t& counter_for(const Verdict& verdict) {
        VerdictTally& tally = sheet_->verdicts;
        if (verdict.result == Result::limited) return tally.limited;
        if (verdict.result == Result::unavailable) return tally.unavailable;
        return verdict.queued || verdict.delay > Duration{} ? tally.delayed : tally.allowed;
    }

    // A limit that had room for a request which another refused was not charged, and counts no decision.
    void count_charge(const Charge& charge, const Outcome& outcome, const Verdict& verdict, SteadyTime now) {
        const LimitSpec& spec = (*limits_)[charge.limit];
        LimitTally& tally = sheet_->limits[charge.limit];
        tally.busiest.count(charge.key, now);
        if (!outcome.allowed) {
            ++(spec.dry_run ? tally.decisions.dry_run : tally.decisions.limited);
            tally.most_refused.count(charge.key, now);
        } else if (verdict.result == Result::allowed) {
            const bool waited = !spec.dry_run && (outcome.delay > Duration{} || (verdict.queued && spec.queue));
            ++(waited ? tally.decisions.delayed : tally.decisions.allowed);
        }
    }

    std::shared_ptr<Sheet> sheet_;
    std::shared_ptr<const LimitSpecs> limits_;
};

// For each position in an older list of names, its position in the list in force, if it has one.
using Positions = std::vector<std::optional<std::size_t>>;

Positions unmoved(std::size_t count) {
    Positions positions;
    for (std::size_t i = 0; i < count; ++i) positions.emplace_back(i);
    return positions;
}

Positions find_moves(const std::vector<std::string>& before, const std::vector<std::string>& after) {
    std::unordered_map<std::string_view, std::size_t> index;
    for (std::size_t i = 0; i < after.size(); ++i) index.emplace(after[i], i);
    Positions moves(before.size());
    for (std::size_t i = 0; i < before.size(); ++i) {
        if (const auto found = index.find(before[i]); found != index.end()) moves[i] = found->second;
    }
    return moves;
}

void follow(Positions& positions, const Positions& moves) {
    for (auto& position : positions) {
        if (position) position = moves[*position];
    }
}

template <class Tally>
void add_at(std::vector<Tally>& sums, const std::vector<Tally>& parts, const Positions& positions) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
        if (positions[i]) sums[*positions[i]].add(parts[i]);
    }
}

std::vector<std::string> limit_names(const LimitSpecs& limits) {
    std::vector<std::string> names;
    for (const LimitSpec& limit : limits) names.push_back(limit.name);
    return names;
}

void report_verdicts(MetricSink& sink, const VerdictTally& verdicts) {
    const auto report = [&](std::string_view result, std::uint64_t count) {
        sink.counter("headgate_verdicts_total", "Requests by the answer of all their limits together.",
                     {{"result", result}}, static_cast<double>(count));
    };
    report("allowed", verdicts.allowed);
    report("delayed", verdicts.delayed);
    report("limited", verdicts.limited);
    report("unavailable", verdicts.unavailable);
}

void report_decisions(MetricSink& sink, std::string_view limit, const Decisions& decisions) {
    const auto report = [&](std::string_view result, std::uint64_t count) {
        sink.counter("headgate_decisions_total", "Decisions of each limit.", {{"limit", limit}, {"result", result}},
                     static_cast<double>(count));
    };
    report("allowed", decisions.allowed);
    report("limited", decisions.limited);
    report("delayed", decisions.delayed);
    report("dry_run", decisions.dry_run);
}

void report_requests(MetricSink& sink, std::string_view server, const ServerTally& tally) {
    for (const StatusCount& seen : tally.statuses) {
        sink.counter("headgate_requests_total", "Finished requests, by the status that the client got.",
                     {{"server", server}, {"code", std::to_string(seen.status)}}, static_cast<double>(seen.count));
    }
    sink.histogram("headgate_request_duration_seconds", "From a request's head to the end of its reply.",
                   {{"server", server}}, tally.duration);
}

void report_upstream(MetricSink& sink, std::string_view server, const ServerTally& tally) {
    sink.histogram("headgate_upstream_latency_seconds", "From sending a request to the head of the upstream's reply.",
                   {{"server", server}}, tally.upstream_latency);
    const auto report = [&](std::string_view kind, UpstreamFailure failure) {
        sink.counter("headgate_upstream_errors_total", "Failed attempts to get a reply from an upstream.",
                     {{"server", server}, {"kind", kind}},
                     static_cast<double>(tally.failures[static_cast<std::size_t>(failure)]));
    };
    report("connect", UpstreamFailure::connect);
    report("timeout", UpstreamFailure::timeout);
    report("broken", UpstreamFailure::broken);
}

}  // namespace

struct Metrics::OpenSheet {
    std::shared_ptr<Sheet> sheet;
    Positions limits;
    Positions servers;
};

Metrics::Metrics() : limits_{std::make_shared<LimitSpecs>()}, server_names_(1), past_servers_(1) {}
Metrics::~Metrics() = default;

void Metrics::configure(std::shared_ptr<const LimitSpecs> limits, const Settings& settings) {
    absorb_closed_sheets();
    std::vector<std::string> server_names;
    for (const ServerSettings& server : settings.servers) server_names.push_back(server.name);
    server_names.emplace_back();

    const Positions limit_moves = find_moves(limit_names(*limits_), limit_names(*limits));
    const Positions server_moves = find_moves(server_names_, server_names);
    for (OpenSheet& open : sheets_) {
        follow(open.limits, limit_moves);
        follow(open.servers, server_moves);
    }
    add_at(past_limits_, std::exchange(past_limits_, std::vector<LimitTally>(limits->size())), limit_moves);
    add_at(past_servers_, std::exchange(past_servers_, std::vector<ServerTally>(server_names.size())), server_moves);
    limits_ = std::move(limits);
    server_names_ = std::move(server_names);
}

std::unique_ptr<Recorder> Metrics::open() {
    auto sheet = std::make_shared<Sheet>();
    sheet->limits.resize(limits_->size());
    sheet->servers.resize(server_names_.size());
    sheets_.push_back({sheet, unmoved(limits_->size()), unmoved(server_names_.size())});
    return std::make_unique<SheetRecorder>(std::move(sheet), limits_);
}

void Metrics::absorb_closed_sheets() {
    std::vector<OpenSheet> still_open;
    for (const OpenSheet& open : sheets_) {
        const std::lock_guard lock{open.sheet->mutex};
        if (open.sheet->closed) {
            past_verdicts_.add(open.sheet->verdicts);
            add_at(past_limits_, open.sheet->limits, open.limits);
            add_at(past_servers_, open.sheet->servers, open.servers);
        } else {
            still_open.push_back(open);
        }
    }
    sheets_ = std::move(still_open);
}

Totals Metrics::totals() const {
    Totals totals{past_verdicts_, {}, past_servers_};
    for (const LimitTally& tally : past_limits_) totals.limits.push_back(tally.decisions);
    for (const OpenSheet& open : sheets_) {
        const std::lock_guard lock{open.sheet->mutex};
        totals.verdicts.add(open.sheet->verdicts);
        add_at(totals.servers, open.sheet->servers, open.servers);
        for (std::size_t i = 0; i < open.limits.size(); ++i) {
            if (open.limits[i]) totals.limits[*open.limits[i]].add(open.sheet->limits[i].decisions);
        }
    }
    return totals;
}

TopLists Metrics::top(LimitIndex limit, std::size_t most, SteadyTime now) const {
    TopLists lists;
    const auto collect = [&](const LimitTally& tally) {
        tally.busiest.collect(lists.busiest, now);
        tally.most_refused.collect(lists.most_refused, now);
    };
    collect(past_limits_.at(limit));
    for (const OpenSheet& open : sheets_) {
        const auto found = std::find(open.limits.begin(), open.limits.end(), std::size_t{limit});
        if (found == open.limits.end()) continue;
        const std::lock_guard lock{open.sheet->mutex};
        collect(open.sheet->limits[static_cast<std::size_t>(found - open.limits.begin())]);
    }
    rank_keys(lists.busiest, most);
    rank_keys(lists.most_refused, most);
    return lists;
}

void Metrics::report(MetricSink& sink) const {
    const Totals sums = totals();
    report_verdicts(sink, sums.verdicts);
    for (std::size_t i = 0; i < sums.limits.size(); ++i) report_decisions(sink, (*limits_)[i].name, sums.limits[i]);
    for (std::size_t i = 0; i + 1 < sums.servers.size(); ++i) {
        report_requests(sink, server_names_[i], sums.servers[i]);
        report_upstream(sink, server_names_[i], sums.servers[i]);
    }
    if (!sums.servers.back().statuses.empty()) report_requests(sink, "", sums.servers.back());
}

}  // namespace headgate
