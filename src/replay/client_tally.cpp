#include "replay/client_tally.hpp"

#include <algorithm>
#include <cmath>

namespace headgate {
namespace {

// Peaks beyond 2^±this are drawn with the outermost.
constexpr int widest_peak_power = 10;
constexpr std::size_t most_pending_sightings = 32;

// The same in every run, unlike Abseil's, so that a report can be repeated.
std::uint64_t client_hash(const std::string& key) {
    return std::hash<std::string>{}(key);
}

}  // namespace

void ClientTally::count(const Charge& charge, bool refused, WallTime time, const TimeScale& scale) {
    if (refused) count_refusal(charge.key, time, scale);
    const std::uint64_t hash = client_hash(charge.key);
    if (!is_sampled(hash)) return;
    clients_.prefetch(hash);
    pending_.push_back({hash, refused});
    if (pending_.size() == most_pending_sightings) catch_up();
}

void ClientTally::catch_up() {
    for (const Sighting& sighting : pending_) {
        Client& client = clients_[sighting.client];
        ++client.requests;
        client.was_refused |= sighting.refused;
    }
    pending_.clear();
    if (clients_.size() <= max_clients_) return;
    ++sample_bits_;
    absl::erase_if(clients_, [this](const auto& entry) { return !is_sampled(entry.first); });
    absl::erase_if(peaks_, [this](const auto& entry) { return !is_sampled(entry.first); });
}

void ClientTally::count_refusal(const std::string& key, WallTime time, const TimeScale& scale) {
    Refusals& refusals = refusals_[key];
    if (refusals.count++ == 0) refusals.first = time;
    refusals.last = time;
    refusals.steps.mark_latest(scale);
    if (refusals_.size() <= max_clients_ / 2) return;
    has_every_refusal_ = false;
    // The less refused half makes room, so the heaviest keep their whole counts.
    std::vector<std::uint64_t> counts;
    for (const auto& [name, of_client] : refusals_) counts.push_back(of_client.count);
    const auto middle = counts.begin() + static_cast<std::ptrdiff_t>(counts.size() / 2);
    std::nth_element(counts.begin(), middle, counts.end());
    absl::erase_if(refusals_, [&](const auto& entry) { return entry.second.count <= *middle && entry.first != key; });
}

void ClientTally::weigh(const Charge& charge, Units units, WallTime time, Duration length, Duration precision) {
    const std::uint64_t hash = client_hash(charge.key);
    if (!is_sampled(hash)) return;
    Peak& peak = peaks_[hash];
    const WallTime until = time + length;
    if (peak.newest.until <= time || std::chrono::abs(until - peak.newest.until) > precision) {
        if (peak.newest.units > 0) loads_.push(peak.newest);
        peak.newest = {hash, 0, until};
    }
    for (; !loads_.empty() && loads_.top().until <= time; loads_.pop()) {
        if (const auto owner = peaks_.find(loads_.top().client); owner != peaks_.end()) {
            owner->second.current -= loads_.top().units;
        }
    }
    units = std::min(units, max_amount * 1024 - peak.current);
    peak.newest.units += units;
    peak.current += units;
    const auto quota = static_cast<double>(charge.quota->amount);
    peak.largest_share = std::max(peak.largest_share, quota > 0 ? static_cast<double>(peak.current) / quota : 2);
}

std::uint64_t ClientTally::clients_refused() const {
    const auto sampled =
        std::count_if(clients_.begin(), clients_.end(), [](const auto& entry) { return entry.second.was_refused; });
    // Few refused clients are all known by name, however many others there are.
    return has_every_refusal_ ? refusals_.size() : static_cast<std::uint64_t>(sampled) << sample_bits_;
}

std::vector<RefusedClient> ClientTally::worst_hit(std::size_t most) const {
    std::vector<RefusedClient> worst;
    for (const auto& [key, refused] : refusals_) worst.push_back({key, refused});
    const auto end = worst.begin() + static_cast<std::ptrdiff_t>(std::min(most, worst.size()));
    std::partial_sort(worst.begin(), end, worst.end(), [](const RefusedClient& a, const RefusedClient& b) {
        return a.refusals.count != b.refusals.count ? a.refusals.count > b.refusals.count : a.key < b.key;
    });
    worst.erase(end, worst.end());
    for (RefusedClient& client : worst) {
        if (const auto known = clients_.find(client_hash(client.key)); known != clients_.end())
            client.requests = std::uint64_t{known->second.requests};
    }
    return worst;
}

std::map<int, PeakCount> ClientTally::peaks() const {
    std::map<int, PeakCount> by_power;
    for (const auto& [hash, client] : clients_) {
        const auto peak = peaks_.find(hash);
        const double share = peak != peaks_.end() ? peak->second.largest_share : 0;
        if (share <= 0 && !client.was_refused) continue;
        const int power = share > 0 ? static_cast<int>(std::ceil(std::log2(share))) : -widest_peak_power;
        PeakCount& count = by_power[std::clamp(power, -widest_peak_power, widest_peak_power)];
        count.clients += std::uint64_t{1} << sample_bits_;
        if (client.was_refused) count.refused += std::uint64_t{1} << sample_bits_;
    }
    return by_power;
}

}  // namespace headgate
