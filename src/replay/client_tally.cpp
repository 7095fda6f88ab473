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

void ClientTally::count(const Charge& charge, bool refused) {
    if (refused) count_refusal(charge.key);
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

void ClientTally::count_refusal(const std::string& key) {
    ++refusals_[key];
    if (refusals_.size() <= max_clients_ / 2) return;
    has_every_refusal_ = false;
    // The less refused half makes room, so the heaviest keep their whole counts.
    std::vector<std::uint64_t> counts;
    for (const auto& [name, count] : refusals_) counts.push_back(count);
    const auto middle = counts.begin() + static_cast<std::ptrdiff_t>(counts.size() / 2);
    std::nth_element(counts.begin(), middle, counts.end());
    absl::erase_if(refusals_, [&](const auto& entry) { return entry.second <= *middle && entry.first != key; });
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
        return a.refused != b.refused ? a.refused > b.refused : a.key < b.key;
    });
    worst.erase(end, worst.end());
    for (RefusedClient& client : worst) {
        if (const auto known = clients_.find(client_hash(client.key)); known != clients_.end())
            client.requests = std::uint64_t{known->second.requests};
    }
    return worst;
}

std::map<int, std::uint64_t> ClientTally::peaks() const {
    std::map<int, std::uint64_t> by_power;
    for (const auto& [hash, peak] : peaks_) {
        if (peak.largest_share <= 0) continue;
        const auto power = static_cast<int>(std::ceil(std::log2(peak.largest_share)));
        by_power[std::clamp(power, -widest_peak_power, widest_peak_power)] += std::uint64_t{1} << sample_bits_;
    }
    return by_power;
}

}  // namespace headgate
