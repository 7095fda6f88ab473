#include "replay/timeline.hpp"

#include <array>

namespace headgate {
namespace {

// From a second by round lengths to a day, and doubling from there.
constexpr std::array widening_factors{2, 5, 3, 2, 2, 5, 3, 2, 2, 3, 2, 2};

WallTime rounded_down(WallTime time, Duration length) {
    return time - time.time_since_epoch() % length;
}

}  // namespace

void TimeScale::reach(WallTime time) {
    if (size_ == 0) start_ = rounded_down(time, step_length_);
    for (; step_of(time) >= max_timeline_steps; ++widenings_) {
        step_length_ *= widenings_ < widening_factors.size() ? widening_factors[widenings_] : 2;
        start_ = rounded_down(start_, step_length_);
    }
    size_ = static_cast<std::uint16_t>(step_of(time) + 1);
}

Timeline::Step& Timeline::latest(const TimeScale& scale) {
    if (scale.step_length() != scale_.step_length()) steps_ = on(scale);
    scale_ = scale;
    steps_.resize(scale.size());
    return steps_.back();
}

std::vector<Timeline::Step> Timeline::on(const TimeScale& scale) const {
    std::vector<Step> steps(scale.size());
    for (std::size_t i = 0; i < steps_.size(); ++i) {
        Step& wider = steps[scale.step_of(scale_.start_of(i))];
        wider.passed += steps_[i].passed;
        wider.spared += steps_[i].spared;
        wider.refused += steps_[i].refused;
        wider.rejected += steps_[i].rejected;
    }
    return steps;
}

void StepMarks::mark_latest(const TimeScale& scale) {
    if (scale.step_length() != scale_.step_length()) marks_ = on(scale);
    scale_ = scale;
    marks_.set(scale.size() - 1);
}

StepMarks::Marks StepMarks::on(const TimeScale& scale) const {
    Marks marks;
    for (std::size_t i = 0; i < scale_.size(); ++i) {
        if (marks_[i]) marks.set(scale.step_of(scale_.start_of(i)));
    }
    return marks;
}

}  // namespace headgate
