#include <benchmark/benchmark.h>
#include <malloc.h>
#include <sched.h>

#include <thread>

#include "base/heap.hpp"
#include "caller.hpp"

namespace headgate::test {
namespace {

constexpr std::uint64_t most_keys = 10 * million;
constexpr std::uint64_t keys_per_stretch = 100'000;
constexpr std::uint64_t busy_keys = 1000;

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

template <class Work>
Duration time_of(Work work) {
    const SteadyTime start = std::chrono::steady_clock::now();
    work();
    return std::chrono::steady_clock::now() - start;
}

double as_micros(Duration length) {
    return static_cast<double>(length / 1us);
}

// The longest decision in each stretch of a table's size, over several equal runs. What the table causes comes back
// in the same stretch of every run, while the machine's own pauses fall anywhere.
class Stalls {
public:
    void begin_run() { runs_.emplace_back(); }
    void note(std::uint64_t keys, Duration took) {
        Duration& longest = runs_.back().at(keys / keys_per_stretch);
        longest = std::max(longest, took);
    }

    void report(benchmark::State& state, const std::string& phase) const {
        Duration once{};
        Duration every_time{};
        for (std::size_t stretch = 0; stretch < Run{}.size(); ++stretch) {
            const auto [least, most] = std::minmax_element(
                runs_.begin(), runs_.end(), [&](const Run& a, const Run& b) { return a[stretch] < b[stretch]; });
            once = std::max(once, (*most)[stretch]);
            every_time = std::max(every_time, (*least)[stretch]);
        }
        state.counters[phase + "_once_us"] = as_micros(once);
        state.counters[phase + "_every_run_us"] = as_micros(every_time);
    }

private:
    using Run = std::array<Duration, most_keys / keys_per_stretch + 2>;

    std::vector<Run> runs_;
};

// A worker fills a table to ten million keys, and goes on deciding while the control thread sweeps them all away.
void longest_stall_at_ten_million_keys(benchmark::State& state) {
    const auto limits = std::make_shared<LimitSpecs>(LimitSpecs{limit_of(Algorithm::sliding_window, 1min, million)});
    keep_heap_from_pausing();
    const KeyHasher hasher;
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof cores, &cores);
    pin_thread(cores, true);
    Stalls growing;
    Stalls sweeping;
    for (auto _ : state) {
        malloc_trim(0);
        growing.begin_run();
        sweeping.begin_run();
        const auto counters = counters_for(limits, hasher);
        const LocalLimit& limit = counters->in_force()->limits.front();
        const Instant later = ManualExecutor::start + 1h;
        std::atomic<bool> is_full = false;
        const std::jthread worker{[&](const std::stop_token& swept) {
            pin_thread(cores, false);
            Caller caller{*counters, *limits};
            for (std::uint64_t user = 0; user < most_keys; ++user) {
                for (std::int64_t use = 0; use < state.range(0); ++use) {
                    caller.now = ManualExecutor::start + use * 2s;
                    growing.note(user, time_of([&] { caller.send(user); }));
                }
            }
            caller.now = later;
            is_full = true;
            is_full.notify_one();
            for (std::uint64_t seed = 0; !swept.stop_requested();) {
                const std::uint64_t keys = limit.key_count();
                sweeping.note(keys, time_of([&] { caller.send(next_user(seed, busy_keys)); }));
            }
        }};
        is_full.wait(false);
        // The gateway takes ten of these steps a second.
        double steps = 0;
        for (; limit.key_count() > busy_keys; ++steps) counters->maintain(later);
        while (release_table_memory() > 0) ++steps;
        state.counters["seconds_in_a_gateway"] = steps / 10;
        state.counters["resident_mb_after"] = resident_bytes() / 1e6;
    }
    growing.report(state, "growing");
    sweeping.report(state, "sweeping");
    sched_setaffinity(0, sizeof cores, &cores);
}
// The argument is in how many sub-windows each key is used.
BENCHMARK(longest_stall_at_ten_million_keys)->Arg(1)->Arg(2)->Iterations(4)->Unit(benchmark::kSecond);

// What the machine does to a thread that only reads the clock.
void longest_stall_doing_nothing(benchmark::State& state) {
    for (auto _ : state) {
        Duration longest{};
        SteadyTime last = std::chrono::steady_clock::now();
        for (const SteadyTime end = last + 15s; last < end;) {
            const SteadyTime now = std::chrono::steady_clock::now();
            longest = std::max(longest, now - std::exchange(last, now));
        }
        state.counters["once_us"] = as_micros(longest);
    }
}
BENCHMARK(longest_stall_doing_nothing)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace headgate::test
