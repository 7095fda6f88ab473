#include "app/machine.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/text.hpp"

namespace headgate {
namespace {

namespace fs = std::filesystem;

// Version 2 keeps both numbers in one file, version 1 in two. "max" and -1 mean no quota.
std::optional<unsigned> quota_of_cgroup(const fs::path& folder) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream{folder / "cpu.max"} >> quota >> period)) {
        std::ifstream{folder / "cpu.cfs_quota_us"} >> quota;
        std::ifstream{folder / "cpu.cfs_period_us"} >> period;
    }
    if (quota <= 0 || period <= 0) return std::nullopt;
    return static_cast<unsigned>((quota + period - 1) / period);
}

}  // namespace

std::optional<unsigned> cgroup_cpu_quota(const fs::path& root) {
    std::optional<unsigned> tightest;
    std::ifstream memberships{root / "proc/self/cgroup"};
    for (std::string line; std::getline(memberships, line);) {
        std::string_view group = line;
        take_until(group, ':');
        const std::string_view controllers = take_until(group, ':');
        if (!controllers.empty() && !list_contains(controllers, "cpu")) continue;
        // A quota on any ancestor applies too, and a container may see its own group as the root.
        for (fs::path level = fs::path{group}.relative_path();; level = level.parent_path()) {
            const std::optional<unsigned> quota = quota_of_cgroup(root / "sys/fs/cgroup" / controllers / level);
            if (quota && (!tightest || *quota < *tightest)) tightest = quota;
            if (level.empty()) break;
        }
    }
    return tightest;
}

unsigned usable_cpus() {
    cpu_set_t allowed;
    const unsigned count = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                               ? static_cast<unsigned>(CPU_COUNT(&allowed))
                               : std::thread::hardware_concurrency();
    return std::max(1U, std::min(count, cgroup_cpu_quota("/").value_or(count)));
}

std::uint64_t raise_descriptor_limit() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

std::uint64_t connections_allowed_by(std::uint64_t descriptors, std::size_t workers) {
    // Listeners, logs, the admin's clients, Redis, the database, and each worker's loop and pipes.
    const std::uint64_t reserve = std::min<std::uint64_t>(descriptors / 2, 104 + 80 * workers);
    return std::max<std::uint64_t>(1, (descriptors - reserve) / 2);
}

}  // namespace headgate
