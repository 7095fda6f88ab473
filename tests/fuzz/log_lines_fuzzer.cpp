#include "base/text.hpp"
#include "fuzzing.hpp"
#include "replay/html_report.hpp"

// Whatever lines can be read can be replayed and reported.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace headgate;
    static const std::shared_ptr<const Config> config = parse_config(R"(
clients: {user: [query:key, bearer], trusted_proxies: 10.0.0.0/8}
limits:
  - {name: a, per: [user, param:id], rate: 1/day, timezone: Europe/Berlin, match: {path: "/a/{id}"}}
  - {name: b, per: ip, concurrent: 1, queue: 1}
  - {name: c, per: host, rate: 2/s, algorithm: leaky_bucket, count: 401, cost: {settle: response-bytes}}
  - {name: d, per: model, rate: 1k/minute, cost: tokens}
)",
                                                                     "rules.yaml", {.needs_upstream = false})
                                                            .config;
    Summary summary;
    summary.limits.resize(config->limits->size());
    Coverage coverage{*config->rules};
    Simulation simulation{*config, coverage, [&summary](const Replayed& request) {
                              summary.add(request);
                              summary.weigh(request, *config->rules);
                          }};
    LogParser parser{{.keeps_combined_fields = true}};
    LogRecord record;
    WallTime latest;
    std::uint64_t played = 0;
    for (std::string_view rest = test::fuzzed_text(data, size); !rest.empty();) {
        if (!parser.parse(take_until(rest, '\n'), record).problem.empty() || record.time < latest) continue;
        latest = record.time;
        simulation.play(record);
        ++played;
    }
    simulation.finish();
    test::insist(summary.requests == played, "every request is decided");
    test::insist(html_report(summary, *config, "rules.yaml").find("<script") == std::string::npos,
                 "a log's text stays text");
    return 0;
}
