#pragma once

#include <initializer_list>
#include <string_view>

#include "base/histogram.hpp"

namespace headgate {

struct MetricLabel {
    std::string_view name;
    std::string_view value;
};

// Takes current readings, in any order. Names follow Prometheus's rules: `headgate_..._total` for a counter.
class MetricSink {
public:
    using Labels = std::initializer_list<MetricLabel>;

    virtual ~MetricSink() = default;
    virtual void counter(std::string_view name, std::string_view help, Labels labels, double value) = 0;
    virtual void gauge(std::string_view name, std::string_view help, Labels labels, double value) = 0;
    // A sink that wants only single numbers leaves this as it is.
    virtual void histogram(std::string_view /*name*/, std::string_view /*help*/, Labels /*labels*/,
                           const DurationHistogram& /*value*/) {}
};

}  // namespace headgate
