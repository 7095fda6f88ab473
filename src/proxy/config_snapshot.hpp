#pragma once

#include <memory>
#include <vector>

#include "config/config.hpp"
#include "metrics/recorder.hpp"
#include "rules/rule_evaluator.hpp"
#include "store/store.hpp"
#include "upstream/balancer.hpp"

namespace headgate {

// One worker's view of one set of rules. A request keeps to the generation that it began under.
struct ConfigSnapshot {
    explicit ConfigSnapshot(std::shared_ptr<const Config> rules) : config{std::move(rules)}, evaluator{config->rules} {}

    std::shared_ptr<const Config> config;
    RuleEvaluator evaluator;
    std::shared_ptr<Store> store;
    // One for each of the settings' servers.
    std::vector<Balancer> balancers;
    // Null when there is no admin listener to read the metrics.
    std::unique_ptr<Recorder> recorder;
};

}  // namespace headgate
