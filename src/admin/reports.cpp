#include "admin/reports.hpp"

#include <absl/time/time.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "metrics/exposition.hpp"
#include "metrics/process.hpp"
#include "rules/rules.hpp"

namespace headgate {

namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t top_list_length = 20;

std::int64_t whole_seconds(Duration duration) {
    return std::chrono::ceil<std::chrono::seconds>(std::max(duration, Duration{})).count();
}

double fractional_seconds(Duration duration) {
    return std::chrono::duration<double>{duration}.count();
}

std::string rfc3339(WallTime time) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

std::string_view algorithm_label(Algorithm algorithm) {
    switch (algorithm) {
        case Algorithm::sliding_log: return "sliding_log";
        case Algorithm::sliding_window: return "sliding_window";
        case Algorithm::fixed_window: return "fixed_window";
        case Algorithm::token_bucket: return "token_bucket";
        case Algorithm::leaky_bucket: return "leaky_bucket";
        case Algorithm::concurrent: return "concurrent";
        case Algorithm::distinct: return "distinct";
    }
    return {};
}

// Picks out of the counters' readings those on queues and `auto`, by limit.
class SlotReadings final : public MetricSink {
public:
    void counter(std::string_view /*name*/, std::string_view /*help*/, Labels /*labels*/, double /*value*/) override {}
    void gauge(std::string_view name, std::string_view /*help*/, Labels labels, double value) override {
        if (name == "headgate_concurrency_limit") of(labels)["slots"] = static_cast<Units>(value);
        if (name == "headgate_queue_depth") of(labels)["queue"]["depth"] = static_cast<Units>(value);
    }
    void histogram(std::string_view name, std::string_view /*help*/, Labels labels,
                   const DurationHistogram& value) override {
        if (name != "headgate_queue_wait_seconds") return;
        of(labels)["queue"].update({{"served", value.count()}, {"waited_seconds", value.sum_seconds()}});
    }

    void add_to(Json& limit, const std::string& name) const {
        if (const auto found = by_limit_.find(name); found != by_limit_.end()) limit.update(found->second);
    }

private:
    Json& of(Labels labels) { return by_limit_[std::string{labels.begin()->value}]; }

    std::map<std::string, Json> by_limit_;
};

Json describe_reload(const ReloadStatus& reload) {
    return {{"ok", reload.errors.empty()},
            {"time", rfc3339(reload.at)},
            {"errors", reload.errors},
            {"warnings", reload.warnings}};
}

Json describe_latency(const DurationHistogram& latency) {
    Json bounds = Json::array();
    for (std::size_t i = 0; i < DurationHistogram::bounds_us.size(); ++i) {
        bounds.push_back(DurationHistogram::bound_seconds(i));
    }
    return {{"bounds", bounds}, {"counts", latency.buckets()}};
}

Json describe_per(const LimitRule& rule) {
    Json names = Json::array();
    for (const Attribute& attribute : rule.per) names.push_back(attribute.spelling);
    return names;
}

Json describe_keys(const std::vector<KeyCount>& keys) {
    Json list = Json::array();
    for (const KeyCount& item : keys) list.push_back({{"key", item.key}, {"count", item.count}});
    return list;
}

void report_reloads(MetricSink& sink, const ReloadStatus& reload) {
    const std::string_view help = "Attempts to load the rules again.";
    sink.counter("headgate_reloads_total", help, {{"result", "succeeded"}}, static_cast<double>(reload.succeeded));
    sink.counter("headgate_reloads_total", help, {{"result", "failed"}}, static_cast<double>(reload.failed));
    sink.gauge("headgate_last_reload_successful", "0 while the rules file has errors and older rules are in force.", {},
               reload.errors.empty() ? 1 : 0);
    sink.gauge("headgate_last_reload_timestamp_seconds", "When the rules were last read, as Unix time.", {},
               fractional_seconds(reload.at.time_since_epoch()));
}

}  // namespace

HttpReply metrics_report(AdminBackend& gateway, const Metrics& metrics, WallTime started) {
    Exposition exposition;
    metrics.report(exposition);
    gateway.report(exposition);
    gateway.counters().report(exposition);
    report_reloads(exposition, gateway.last_reload());
    report_process(exposition, started);
    return {200, std::string{Exposition::content_type}, {}, exposition.text()};
}

HttpReply status_report(AdminBackend& gateway, const Metrics& metrics, Duration uptime) {
    const Totals totals = metrics.totals();
    ServerCounts all;
    for (const ServerCounts& server : totals.servers) all.add(server);
    const VerdictCounts& verdicts = totals.verdicts;
    return json_reply({{"ready", gateway.is_ready()},
                       {"uptime", fractional_seconds(uptime)},
                       {"requests",
                        {{"allowed", verdicts.allowed},
                         {"limited", verdicts.limited},
                         {"delayed", verdicts.delayed},
                         {"unavailable", verdicts.unavailable}}},
                       {"upstream_latency", describe_latency(all.upstream_latency)},
                       {"last_reload", describe_reload(gateway.last_reload())}});
}

HttpReply limits_report(AdminBackend& gateway, const Metrics& metrics) {
    const std::shared_ptr<const Config> config = gateway.config();
    const Totals totals = metrics.totals();
    SlotReadings slots;
    gateway.counters().report(slots);

    Json limits = Json::array();
    for (LimitIndex i = 0; i < config->limits->size(); ++i) {
        const LimitSpec& spec = (*config->limits)[i];
        const Decisions& decisions = totals.limits.at(i);
        Json limit{{"name", spec.name},
                   {"description", config->sentences.at(i)},
                   {"per", describe_per(config->rules->limits[i])},
                   {"by_plan", !config->rules->limits[i].quotas.by_plan.empty()},
                   {"algorithm", algorithm_label(spec.algorithm)},
                   {"mode", spec.dry_run ? "dry_run" : "enforce"},
                   {"allowed", decisions.allowed},
                   {"limited", decisions.limited},
                   {"delayed", decisions.delayed},
                   {"dry_run", decisions.dry_run}};
        slots.add_to(limit, spec.name);
        limits.push_back(std::move(limit));
    }
    return json_reply({{"limits", limits}});
}

HttpReply top_report(const Metrics& metrics, LimitIndex limit, SteadyTime now) {
    const TopLists lists = metrics.top(limit, top_list_length, now);
    return json_reply({{"busiest", describe_keys(lists.busiest)}, {"most_refused", describe_keys(lists.most_refused)}});
}

HttpReply bans_report(std::vector<Ban> bans, std::size_t most, WallTime now) {
    const auto shown_end = bans.begin() + static_cast<std::ptrdiff_t>(std::min(most, bans.size()));
    std::partial_sort(bans.begin(), shown_end, bans.end(),
                      [](const Ban& a, const Ban& b) { return a.until > b.until; });
    Json list = Json::array();
    std::for_each(bans.begin(), shown_end, [&](const Ban& ban) {
        list.push_back({{"limit", ban.limit},
                        {"key", ban.key},
                        {"until", rfc3339(ban.until)},
                        {"banned_for", whole_seconds(ban.until - now)}});
    });
    return json_reply({{"bans", list}, {"total", bans.size()}});
}

HttpReply reload_report(const ReloadStatus& reload) {
    return json_reply(describe_reload(reload), reload.errors.empty() ? 200 : 422);
}

HttpReply counter_report(const CounterReading& reading, std::string_view key) {
    Json body{{"limit", reading.limit},
              {"remaining", reading.remaining},
              {"reset", whole_seconds(reading.reset)},
              {"key", key}};
    if (reading.banned_for > Duration{}) body["banned_for"] = whole_seconds(reading.banned_for);
    return json_reply(body);
}

}  // namespace headgate
