#include "replay/html_report.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <cmath>

#include "config/quantities.hpp"
#include "replay/log_time.hpp"
#include "replay/text_report.hpp"

namespace headgate {
namespace {

constexpr std::string_view report_style =
#include "report.css.inc"
    ;

constexpr std::size_t worst_hit_on_page = 10;
// The charts' own units.
constexpr double chart_width = 960;
constexpr double plot_top = 22;
constexpr double plot_bottom = 200;
constexpr double plot_height = plot_bottom - plot_top;
constexpr double label_line = 218;

std::string escaped(const std::string& text) {
    return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string svg_label(double x, double y, std::string_view anchor, std::string_view text) {
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, text);
}

std::string svg_bar(std::string_view kind, double x, double width, double bottom, double height) {
    return fmt::format(R"(<rect class="{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"/>)", kind, x,
                       bottom - height, width, height);
}

std::string svg_figure(std::string_view caption, std::string_view description, std::string_view drawing) {
    return fmt::format(
        R"(<figure><figcaption>{}</figcaption><svg viewBox="0 0 {} 226" role="img" aria-label="{}">{}</svg></figure>)",
        caption, chart_width, description, drawing);
}

// 1, 2 or 5 times a power of ten, such that five of them reach `most`.
std::uint64_t grid_spacing(std::uint64_t most) {
    for (std::uint64_t power = 1;; power *= 10) {
        for (const std::uint64_t factor : {1, 2, 5}) {
            if (5 * factor * power >= most) return factor * power;
        }
    }
}

std::string timeline_figure(const Timeline& timeline) {
    constexpr double left = 70;
    constexpr std::size_t time_labels = 6;
    const std::vector<Timeline::Step>& steps = timeline.steps();
    std::uint64_t most = 1;
    bool has_spared = false;
    for (const Timeline::Step& step : steps) {
        most = std::max(most, step.passed + step.spared + step.refused);
        has_spared |= step.spared > 0;
    }
    const std::uint64_t spacing = grid_spacing(most);
    const std::uint64_t top = (most + spacing - 1) / spacing * spacing;
    const auto height_of = [top](std::uint64_t count) {
        return plot_height * static_cast<double>(count) / static_cast<double>(top);
    };
    std::string drawing;
    for (std::uint64_t level = 0; level <= top; level += spacing) {
        const double y = plot_bottom - height_of(level);
        drawing +=
            fmt::format(R"(<line class="grid" x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)", left, chart_width, y);
        drawing += svg_label(left - 8, y + 4, "end", grouped(level));
    }
    const double width = (chart_width - left) / static_cast<double>(std::max(steps.size(), time_labels));
    const std::size_t label_every = (steps.size() + time_labels - 1) / time_labels;
    const Duration length = timeline.step_length();
    const char* pattern = length >= std::chrono::days{1}      ? "%Y-%m-%d"
                          : length >= std::chrono::minutes{1} ? "%b %d %H:%M"
                                                              : "%H:%M:%S";
    for (std::size_t i = 0; i < steps.size(); ++i) {
        const Timeline::Step& step = steps[i];
        const WallTime time = timeline.start() + length * static_cast<std::int64_t>(i);
        const double x = left + width * static_cast<double>(i);
        if (i % label_every == 0 && x < chart_width - 80)
            drawing += svg_label(x, label_line, "start", format_utc(time, pattern));
        drawing += fmt::format("<g><title>{}: {} allowed, {} refused</title>", format_utc(time),
                               grouped(step.passed + step.spared), grouped(step.refused));
        double bottom = plot_bottom;
        for (const auto& [kind, count] :
             {std::pair{"passed", step.passed}, {"spared", step.spared}, {"refused", step.refused}}) {
            if (count == 0) continue;
            // A few refusals among millions must still show.
            const double height = std::max(height_of(count), 1.5);
            drawing += svg_bar(kind, x, width * 0.85, std::exchange(bottom, bottom - height), height);
        }
        drawing += "</g>";
    }
    return svg_figure(
        fmt::format(
            R"(Requests per {}, in UTC: <span class="passed">■</span> allowed{} <span class="refused">■</span> refused)",
            describe_window({length}), has_spared ? R"( <span class="spared">■</span> refused by a dry run)" : ""),
        "Allowed and refused requests over time", drawing);
}

// The peaks up to 2^power times the quota, in requests where the limit has one quota and else as a share of each
// client's. Empty where no whole number lies in that range.
std::string peak_range(const LimitSpec& spec, int power, bool is_lowest, bool is_highest) {
    if (spec.quotas.size() != 1 || spec.quotas[0].amount == 0) {
        if (is_highest && power > 0) return fmt::format("over {}×", 1 << (power - 1));
        return power > 0 ? fmt::format("to {}×", 1 << power) : fmt::format("to {:.3g}%", std::ldexp(100.0, power));
    }
    const auto times_quota = [&spec](int exponent) {
        return static_cast<std::uint64_t>(std::ldexp(static_cast<double>(spec.quotas[0].amount), exponent));
    };
    const auto brief = [](std::uint64_t count) {
        const auto value = static_cast<double>(count);
        return count < 10'000    ? std::to_string(count)
               : count < 999'500 ? fmt::format("{:.3g}k", value / 1e3)
                                 : fmt::format("{:.4g}M", value / 1e6);
    };
    const std::uint64_t least = is_lowest ? 1 : times_quota(power - 1) + 1;
    const std::uint64_t most = times_quota(power);
    if (is_highest && power > 0) return "over " + brief(least - 1);
    return least > most ? "" : least == most ? brief(most) : brief(least) + "–" + brief(most);
}

std::string peak_figure(const ClientTally& clients, const LimitSpec& spec) {
    std::map<int, std::uint64_t> peaks = clients.peaks();
    if (peaks.empty()) return {};
    const int lowest = std::min(peaks.begin()->first, 0);
    const int highest = std::max(peaks.rbegin()->first, 1);
    std::vector<std::pair<int, std::string>> ranges;
    std::uint64_t most = 1;
    for (int power = lowest; power <= highest; ++power) {
        std::string range = peak_range(spec, power, power == lowest, power == highest);
        if (!range.empty()) ranges.emplace_back(power, std::move(range));
        most = std::max(most, peaks[power]);
    }
    std::string drawing =
        fmt::format(R"(<line class="grid" x1="0" x2="{0}" y1="{1}" y2="{1}"/>)", chart_width, plot_bottom);
    const double width = chart_width / static_cast<double>(ranges.size());
    double x = 0;
    for (const auto& [power, range] : ranges) {
        const std::uint64_t count = peaks[power];
        const double height =
            count == 0 ? 0 : std::max(plot_height * static_cast<double>(count) / static_cast<double>(most), 1.5);
        drawing += svg_bar(power > 0 ? "refused" : "passed", x + width * 0.15, width * 0.7, plot_bottom, height);
        drawing += svg_label(x + width / 2, plot_bottom - height - 6, "middle", grouped(count));
        drawing += svg_label(x + width / 2, label_line, "middle", range);
        if (power == 1) {
            drawing +=
                fmt::format(R"(<line class="limit" x1="{0:.1f}" x2="{0:.1f}" y1="0" y2="{1}"/>)", x, plot_bottom);
            drawing += svg_label(x + 6, 11, "start", "limit");
        }
        x += width;
    }
    const std::string measure = spec.quotas.size() != 1 ? "as a share of their own quota"
                                : spec.algorithm == Algorithm::concurrent
                                    ? "of requests in flight"
                                    : "in any " + describe_window(spec.quotas[0].window);
    return svg_figure("Clients by their peak " + measure, "How many clients peaked below and above the limit", drawing);
}

std::string worst_hit_table(const ClientTally& clients) {
    std::string rows;
    for (const RefusedClient& client : clients.worst_hit(worst_hit_on_page)) {
        rows += fmt::format("<tr><td>{}</td><td>{}</td><td>{}</td></tr>", escaped(client.key), grouped(client.refused),
                            client.requests ? grouped(*client.requests) : "");
    }
    if (rows.empty()) return {};
    return "<table><tr><th>Worst-hit client</th><th>Refused</th><th>Requests</th></tr>" + rows + "</table>";
}

}  // namespace

std::string html_report(const Summary& summary, const Config& config) {
    std::string page =
        fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>headgate replay</title><style>{}</style></head><body><main>
<h1>What these rules would have done</h1><p class="faint">{} {}</p>
<section><h2>{}</h2>{}</section>
)",
                    report_style, grouped(summary.requests, "request"), describe_period(summary.first, summary.last),
                    describe_totals(summary), timeline_figure(summary.timeline));
    for (std::size_t i = 0; i < summary.limits.size(); ++i) {
        const LimitSummary& limit = summary.limits[i];
        const LimitSpec& spec = (*config.limits)[i];
        page +=
            fmt::format("<section><h2>{}</h2><p class=\"faint\">{}</p><p>{}</p>{}{}</section>\n", escaped(spec.name),
                        escaped(config.sentences[i]), escaped(absl::StrJoin(describe_effect(limit, spec), " ")),
                        peak_figure(limit.clients, spec), worst_hit_table(limit.clients));
    }
    if (const std::vector<std::string> flaws = describe_flaws(summary.flaws); !flaws.empty()) {
        page += "<section><h2>Left out</h2><pre>" + escaped(absl::StrJoin(flaws, "\n")) + "</pre></section>\n";
    }
    return page + "</main></body></html>\n";
}

}  // namespace headgate
