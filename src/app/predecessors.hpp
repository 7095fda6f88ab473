#pragma once

#include <thread>
#include <vector>

#include "app/upgrade_channel.hpp"
#include "store/handover.hpp"

namespace headgate {

// Answers the counter calls of the processes that this one has replaced, until they have drained. It has a thread of
// its own, since their workers block on each call. All its calls come from the control thread.
class Predecessors {
public:
    explicit Predecessors(const Clock& clock) : clock_{clock} {}
    Predecessors(const Predecessors&) = delete;
    Predecessors& operator=(const Predecessors&) = delete;
    ~Predecessors() { pause(); }

    // Before `resume`, and after each reload.
    void set_limits(std::shared_ptr<const LocalLimits> limits) { service_.set_limits(std::move(limits)); }
    void resume();
    void pause();
    // Only while it is paused.
    [[nodiscard]] std::vector<UpgradeChannel>& channels() { return channels_; }

private:
    void serve();
    [[nodiscard]] bool answer(const UpgradeChannel& channel);

    const Clock& clock_;
    PredecessorService service_;
    std::vector<UpgradeChannel> channels_;
    Descriptor pause_event_;
    std::thread thread_;
};

}  // namespace headgate
