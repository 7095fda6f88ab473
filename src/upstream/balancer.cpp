#include "upstream/balancer.hpp"

#include <algorithm>

namespace headgate {
namespace {

// The finaliser of SplitMix64.
std::uint64_t scramble(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

}  // namespace

void BackendList::set(Backends backends) {
    const std::lock_guard lock{mutex_};
    backends_ = std::move(backends);
    ++version_;
}

Backends BackendList::get() const {
    const std::lock_guard lock{mutex_};
    return backends_;
}

std::uint64_t Balancer::merit(const Backend& backend, std::uint64_t affinity) const {
    switch (method_) {
        case Balance::least_busy: return ~std::uint64_t{backend.in_flight.load(std::memory_order_relaxed)};
        // Rendezvous hashing: a key's order of backends does not depend on which others there are.
        case Balance::sticky: return scramble(scramble(affinity) ^ backend.identity());
        case Balance::round_robin: break;
    }
    return 0;
}

const std::shared_ptr<Backend>* Balancer::pick(std::uint64_t affinity, std::span<const Backend* const> tried,
                                               SteadyTime now) {
    if (const std::uint64_t latest = backend_list_->version(); latest != version_) {
        version_ = latest;
        backends_ = backend_list_->get();
        next_ = 0;
    }
    const std::shared_ptr<Backend>* best = nullptr;
    std::pair<bool, std::uint64_t> best_rank;
    // Starting after the last choice makes ties go round.
    for (std::size_t step = 0, at = next_; step < backends_.size(); ++step, ++at) {
        if (at == backends_.size()) at = 0;
        const Backend& backend = *backends_[at];
        if (std::find(tried.begin(), tried.end(), &backend) != tried.end()) continue;
        const std::pair rank{backend.is_available(now), merit(backend, affinity)};
        if (best != nullptr && rank <= best_rank) continue;
        best = &backends_[at];
        best_rank = rank;
        if (rank.first && method_ == Balance::round_robin) break;
    }
    if (best == nullptr) return nullptr;
    next_ = static_cast<std::size_t>(best - backends_.data()) + 1;
    (*best)->note_attempt(now);
    return best;
}

}  // namespace headgate
