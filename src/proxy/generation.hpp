#pragma once

#include <memory>
#include <vector>

#include "config/config.hpp"
#include "metrics/recorder.hpp"
#include "rules/judge.hpp"
#include "store/store.hpp"
#include "upstream/balancer.hpp"

namespace headgate {

// One worker's view of one set of rules. A request keeps to the generation that it began under.
struct Generation {
    explicit Generation(std::shared_ptr<const Config> rules) : config{std::move(rules)}, judge{config->rules} {}

    std::shared_ptr<const Config> config;
    Judge judge;
    std::shared_ptr<Store> store;
    // One for each of the settings' servers.
    std::vector<Balancer> balancers;
    // Null when there is no admin listener to read the metrics.
    std::unique_ptr<Recorder> recorder;
};

}  // namespace headgate
