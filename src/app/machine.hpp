#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// What the machine allows this process.
namespace headgate {

// The CPUs that the tightest cgroup quota amounts to, rounded up. `root` is where /proc and /sys are found.
[[nodiscard]] std::optional<unsigned> cgroup_cpu_quota(const std::filesystem::path& root);
// By affinity and cgroup quota; at least 1.
[[nodiscard]] unsigned usable_cpus();

// Raises the soft limit on descriptors to the hard one, and returns it.
std::uint64_t raise_descriptor_limit();
// `max.connections: auto`: each client may need a second descriptor for its upstream.
[[nodiscard]] std::uint64_t connections_allowed_by(std::uint64_t descriptors, std::size_t workers);

}  // namespace headgate
