#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "store/file_counters.hpp"
#include "store/local_counters.hpp"
#include "support/files.hpp"
#include "support/manual_executor.hpp"
#include "support/recorded_log.hpp"

namespace headgate {
namespace {

using namespace std::chrono_literals;
using test::ManualExecutor;

constexpr std::uint64_t million = 1'000'000;

LimitSpec limit_of(Algorithm algorithm, Duration window = 1min, Units amount = 1'000'000'000) {
    return {.name = fmt::format("limit {}", static_cast<int>(algorithm)),
            .algorithm = algorithm,
            .quotas = {{amount, {window}, amount}},
            .max_keys = 20 * million};
}

std::shared_ptr<const LimitSpecs> three_limits() {
    return std::make_shared<LimitSpecs>(LimitSpecs{
        limit_of(Algorithm::sliding_window), limit_of(Algorithm::token_bucket), limit_of(Algorithm::fixed_window)});
}

// Sends requests that every limit matches, on a clock that moves a microsecond with each.
class Caller {
public:
    Caller(Counters& counters, const LimitSpecs& limits) : store_{counters.open(executor_)} {
        for (LimitIndex i = 0; i < limits.size(); ++i) {
            charges_.add(i, limits[i].quotas.front()).key = "user=key-0123456789abcdef";
        }
        admission_.charges = &charges_;
    }

    bool send(std::uint64_t user) {
        for (const Charge& charge : charges_) std::memcpy(const_cast<char*>(charge.key.data()) + 9, &user, sizeof user);
        now = now + 1us;
        const bool allowed = store_->decide(admission_, now) && admission_.verdict.result == Result::allowed;
        admission_.ticket.release(now);
        return allowed;
    }

    Instant now = ManualExecutor::start;

private:
    ManualExecutor executor_;
    std::shared_ptr<Store> store_;
    Charges charges_;
    Admission admission_;
};

std::unique_ptr<LocalCounters> counters_for(const std::shared_ptr<const LimitSpecs>& limits) {
    auto counters = std::make_unique<LocalCounters>();
    counters->configure(limits, ManualExecutor::start);
    return counters;
}

// Visits `keys` in an order that no cache foresees.
std::uint64_t next_user(std::uint64_t& seed, std::uint64_t keys) {
    seed = seed * 6'364'136'223'846'793'005U + 1;
    return (seed >> 32) * keys >> 32;
}

void three_limits_before_hashing(benchmark::State& state) {
    const auto counters = counters_for(three_limits());
    const LocalLimits& limits = *counters->in_force();
    std::vector<KeyHash> keys;
    for (int i = 0; i < 256; ++i) keys.push_back(limits.hasher.key(std::to_string(i)));
    std::array<Bid, 3> bids;
    Instant now = ManualExecutor::start;
    std::size_t turn = 0;
    for (auto _ : state) {
        now = now + 1us;
        ++turn;
        for (LimitIndex i = 0; i < bids.size(); ++i) {
            limits.aim(bids[i], i, (*limits.specs)[i].quotas.front(), 1);
            bids[i].key = keys[turn % 256];
        }
        if (decide_bids(bids, Intent::charge, limits.moment(now)) != Result::allowed) state.SkipWithError("refused");
    }
}
BENCHMARK(three_limits_before_hashing);

// The whole of Store::decide and the ticket's release. The argument is how many keys each limit holds.
void three_limits_with_hashing(benchmark::State& state) {
    static std::unique_ptr<LocalCounters> counters;
    static std::unique_ptr<Caller> callers[2];
    const auto keys = static_cast<std::uint64_t>(state.range(0));
    if (state.thread_index() == 0) {
        const auto limits = three_limits();
        counters = counters_for(limits);
        for (auto& caller : callers) caller = std::make_unique<Caller>(*counters, *limits);
        for (std::uint64_t user = 0; user < keys; ++user) callers[0]->send(user);
        callers[1]->now = callers[0]->now;
    }
    auto seed = static_cast<std::uint64_t>(state.thread_index());
    for (auto _ : state) {
        if (!callers[state.thread_index()]->send(next_user(seed, keys))) state.SkipWithError("refused");
    }
    state.SetItemsProcessed(state.iterations());
}
BENCHMARK(three_limits_with_hashing)
    ->Arg(1)
    ->Arg(256)
    ->Arg(million / 3)
    ->Arg(million)
    ->Threads(1)
    ->Threads(2)
    ->UseRealTime();

double resident_bytes() {
    malloc_trim(0);
    double pages = 0;
    std::ifstream{"/proc/self/statm"} >> pages >> pages;
    return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// The worst over table sizes from 200,000 to a million keys.
void bytes_for_a_key_used_once(benchmark::State& state, Algorithm algorithm) {
    const auto limits = std::make_shared<LimitSpecs>(LimitSpecs{limit_of(algorithm, 1h, 100)});
    for (auto _ : state) {
        const auto counters = counters_for(limits);
        Caller caller{*counters, *limits};
        const double before = resident_bytes();
        double worst = 0;
        for (std::uint64_t keys = 1; keys <= million; ++keys) {
            caller.send(keys);
            if (keys < 200'000 || keys % 50'000 != 0) continue;
            worst = std::max(worst, (resident_bytes() - before) / static_cast<double>(keys));
        }
        state.counters["bytes"] = worst;
    }
}
BENCHMARK_CAPTURE(bytes_for_a_key_used_once, default, Algorithm::sliding_window)->Iterations(1);
BENCHMARK_CAPTURE(bytes_for_a_key_used_once, token_bucket, Algorithm::token_bucket)->Iterations(1);

// Keeps this thread to the first or last core that the process may use, so that two never take turns on one.
void pin_thread(const cpu_set_t& allowed, bool last) {
    int chosen = -1;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &allowed) && (last || chosen < 0)) chosen = core;
    }
    cpu_set_t only{};
    CPU_SET(chosen, &only);
    sched_setaffinity(0, sizeof only, &only);
}

// Times decisions. With both cores busy, any other process stalls them too, so the longest is also kept of those
// that came while the kernel left this process's threads alone.
class StallMeter {
public:
    void send(Caller& caller, std::uint64_t user) {
        if (++sent_ % 1000 == 0) settled_preemptions_ = std::exchange(recent_preemptions_, preemptions());
        const SteadyTime start = std::chrono::steady_clock::now();
        caller.send(user);
        const Duration took = std::chrono::steady_clock::now() - start;
        longest_ = std::max(longest_, took);
        if (took > longest_undisturbed_ && preemptions() == settled_preemptions_) longest_undisturbed_ = took;
    }

    void report(benchmark::State& state, const std::string& phase) {
        state.counters[phase + "_us"] = static_cast<double>(std::exchange(longest_, {}) / 1us);
        state.counters[phase + "_unpreempted_us"] = static_cast<double>(std::exchange(longest_undisturbed_, {}) / 1us);
    }

private:
    static long preemptions() {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_nivcsw;
    }

    std::uint64_t sent_ = 0;
    long recent_preemptions_ = preemptions();
    long settled_preemptions_ = recent_preemptions_;
    Duration longest_{};
    Duration longest_undisturbed_{};
};

// The longest decision while a table grows to ten million keys, and while another thread sweeps them all away.
void longest_stall_at_ten_million_keys(benchmark::State& state) {
    const auto limits = std::make_shared<LimitSpecs>(LimitSpecs{limit_of(Algorithm::sliding_window, 1min, 100)});
    const auto counters = counters_for(limits);
    Caller caller{*counters, *limits};
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof cores, &cores);
    pin_thread(cores, false);
    StallMeter meter;
    for (auto _ : state) {
        for (std::uint64_t user = 0; user < 10 * million; ++user) meter.send(caller, user);
        meter.report(state, "growing");

        caller.now = caller.now + 1h;
        std::atomic<bool> sweeping = true;
        pin_thread(cores, true);
        std::thread sweeper{[&, later = caller.now] {
            while (counters->in_force()->limits.front().key_count() > 10'000) counters->maintain(later);
            sweeping = false;
        }};
        pin_thread(cores, false);
        for (std::uint64_t seed = 0; sweeping;) meter.send(caller, next_user(seed, 10'000));
        sweeper.join();
        meter.report(state, "sweeping");
    }
    sched_setaffinity(0, sizeof cores, &cores);
}
BENCHMARK(longest_stall_at_ten_million_keys)->Iterations(1)->Unit(benchmark::kSecond);

// Each key was used in as many sub-windows as the argument says.
void load_a_million_keys(benchmark::State& state) {
    const auto limits = std::make_shared<LimitSpecs>(LimitSpecs{limit_of(Algorithm::sliding_window, 1h, 100)});
    const test::TempFolder folder;
    const ManualExecutor clock;
    test::RecordedLog log;
    const auto open = [&] {
        auto counters = make_file_counters(folder.path() / "state", clock, log);
        counters->configure(limits, clock.now());
        return counters;
    };
    {
        const auto counters = open();
        Caller caller{*counters, *limits};
        for (std::int64_t round = 0; round < state.range(0); ++round, caller.now = caller.now + 1min) {
            for (std::uint64_t user = 0; user < million; ++user) caller.send(user);
        }
    }
    state.counters["file_bytes"] = static_cast<double>(std::filesystem::file_size(folder.path() / "state"));
    std::unique_ptr<Counters> loaded;
    for (auto _ : state) loaded = open();
    state.counters["keys"] =
        static_cast<double>(static_cast<LocalCounters&>(*loaded).in_force()->limits[0].key_count());
}
BENCHMARK(load_a_million_keys)->Arg(1)->Arg(10)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace headgate
