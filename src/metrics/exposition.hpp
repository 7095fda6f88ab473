#pragma once

#include <map>
#include <string>

#include "base/metric_sink.hpp"

namespace headgate {

// Gathers readings into Prometheus's text format, which wants each metric's series together.
class Exposition final : public MetricSink {
public:
    static constexpr std::string_view content_type = "text/plain; version=0.0.4; charset=utf-8";

    void counter(std::string_view name, std::string_view help, Labels labels, double value) override;
    void gauge(std::string_view name, std::string_view help, Labels labels, double value) override;
    void histogram(std::string_view name, std::string_view help, Labels labels,
                   const DurationHistogram& value) override;

    [[nodiscard]] std::string text() const;

private:
    std::string& family(std::string_view name, std::string_view help, std::string_view type);

    std::map<std::string, std::string, std::less<>> families_;
};

}  // namespace headgate
