#include "admin/key_route.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "admin/query.hpp"
#include "admin/reports.hpp"
#include "base/bad_input.hpp"
#include "config/quantities.hpp"
#include "rules/counter_lookup.hpp"

namespace headgate {

namespace {

struct KeyOrder {
    CounterRef counter;
    // Zero unless it is to be banned.
    Duration ban{};
};

KeyOrder read_key_order(const RequestHead& head, LimitIndex limit, const Config& config) {
    QueryParameters parameters = parse_query(head.query());
    for (auto parameter = parameters.begin(); parameter != parameters.end(); ++parameter) {
        const auto has_same_name = [&](const auto& other) { return other.first == parameter->first; };
        if (std::any_of(parameters.begin(), parameter, has_same_name)) {
            throw BadInput{"the parameter `{}` is given twice; name one key at a time", parameter->first};
        }
    }
    const std::optional<std::string> ban = take_parameter(parameters, "ban");
    if (ban && head.method != "PUT") throw BadInput{"`ban` needs the method PUT"};
    const Duration length = ban ? parse_duration(*ban) : Duration{};
    if (head.method == "PUT" && length <= Duration{}) {
        throw BadInput{"say how long the ban lasts, as in `ban=1h`; DELETE lifts one"};
    }
    CounterLookup lookup = find_counter(*config.rules, limit, parameters);
    if (!lookup.counter) throw BadInput{"{}", lookup.error};
    return {std::move(*lookup.counter), length};
}

void read_counter(const CounterRef& counter, AdminBackend& gateway, Instant now, const HttpCallback& done) {
    gateway.counters().look_up(counter, now, [done, key = counter.key](std::optional<CounterReading> reading) {
        done(reading ? counter_report(*reading, key) : store_unreachable());
    });
}

}  // namespace

void handle_key_route(const RequestHead& head, LimitIndex limit, AdminBackend& gateway, const Clock& clock,
                      const HttpCallback& done) {
    const std::shared_ptr<const Config> config = gateway.config();
    KeyOrder order;
    try {
        order = read_key_order(head, limit, *config);
    } catch (const BadInput& problem) {
        return done(problem_reply(400, problem.what()));
    }

    const auto then_read = [&gateway, &clock, config, counter = order.counter, done](bool changed) {
        if (!changed) return done(store_unreachable());
        // A reload came between, and the limit's position may now be another's.
        if (gateway.config() != config) return done(json_reply({{"key", counter.key}}));
        read_counter(counter, gateway, clock.now(), done);
    };
    if (head.method == "PUT") {
        gateway.counters().ban(order.counter, order.ban, clock.now(), then_read);
    } else if (head.method == "DELETE") {
        gateway.counters().reset(order.counter, clock.now(), then_read);
    } else {
        read_counter(order.counter, gateway, clock.now(), done);
    }
}

}  // namespace headgate
