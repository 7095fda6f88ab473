#pragma once

#include "base/metric_sink.hpp"

namespace headgate {

// The version, and the CPU time and memory of this process under Prometheus's usual names.
void report_process(MetricSink& sink, WallTime started);

}  // namespace headgate
