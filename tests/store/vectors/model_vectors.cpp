#include <random>
#include <set>

#include "store/vectors/gate.hpp"

// Each algorithm against a plain model of its promise, on random rates, costs and times.
namespace headgate::test {
namespace {

__extension__ using Exact = __int128;

struct QueuedAdmission {
    std::int64_t time = 0;
    Units cost = 0;
    std::string member;
};

// Keeps every admission, and works each answer out from all of them. Times are in microseconds.
struct Model {
    LimitSpec spec;
    std::vector<QueuedAdmission> passed;

    [[nodiscard]] const Quota& quota() const { return spec.quotas.front(); }
    [[nodiscard]] std::int64_t window() const { return quota().window.length / 1us; }

    [[nodiscard]] Units spent_since(std::int64_t time) const {
        Units sum = 0;
        for (const QueuedAdmission& passage : passed) sum += passage.time > time ? passage.cost : 0;
        return sum;
    }

    // The tokens that a bucket misses, times the window.
    [[nodiscard]] Exact missing(std::int64_t now) const {
        const auto clock = [&](std::int64_t time) {
            return spec.refill == Refill::window ? time / window() * window() : time;
        };
        Exact level = 0;
        std::int64_t last = 0;
        const auto refill_until = [&](std::int64_t time) {
            level = std::max<Exact>(0, level - Exact{clock(time) - clock(last)} * quota().amount);
            last = time;
        };
        for (const QueuedAdmission& passage : passed) {
            refill_until(passage.time);
            level += Exact{passage.cost} * window();
        }
        refill_until(now);
        return level;
    }

    // `slack` is how much later than a log it may free a request.
    [[nodiscard]] bool admits(const QueuedAdmission& next, std::int64_t slack = 0) const {
        switch (spec.algorithm) {
            case Algorithm::fixed_window:
                return spent_since(next.time / window() * window() - 1) + next.cost <= quota().amount;
            case Algorithm::token_bucket:
            case Algorithm::leaky_bucket:
                return missing(next.time) + Exact{next.cost} * window() <= Exact{quota().capacity} * window();
            case Algorithm::distinct: {
                std::set<std::string> seen{next.member};
                for (const QueuedAdmission& passage : passed) {
                    if (passage.time > next.time - window()) seen.insert(passage.member);
                }
                return std::ssize(seen) <= quota().amount;
            }
            default: return spent_since(next.time - window() - slack) + next.cost <= quota().amount;
        }
    }
};

class Trial {
public:
    Trial(const BackendFactory& backend, Algorithm algorithm, Refill refill, unsigned seed)
        : random_{seed}, model_{random_limit(algorithm, refill)}, gate_{backend, {model_.spec}} {}

    void run() {
        const Quota& quota = model_.quota();
        for (int step = 0; step < 80 && !testing::Test::HasFailure(); ++step) {
            const Request request{.cost = is_distinct() ? 1 : between(1, std::max<Units>(1, quota.capacity / 3)),
                                  .member = std::to_string(between(0, quota.amount + 2))};
            // Seeing a value twice in one microsecond dates it one later.
            const std::int64_t pause = between(0, 2) == 0 ? between(0, model_.window() / between(1, 8)) : 0;
            gate_.advance(1us * (pause + (is_distinct() ? 1 : 0)));
            if (step % 16 == 0) gate_.maintain();
            const Verdict verdict = ask(request);
            if (verdict.result == Result::allowed || between(0, 1) == 0) continue;
            gate_.advance(verdict.retry_after - 1us);
            EXPECT_EQ(ask(request).result, Result::limited) << "just before the advertised time";
            gate_.advance(1us);
            EXPECT_EQ(ask(request).result, Result::allowed) << "at the advertised time";
        }
    }

private:
    [[nodiscard]] bool is_distinct() const { return model_.spec.algorithm == Algorithm::distinct; }

    std::int64_t between(std::int64_t least, std::int64_t most) {
        return std::uniform_int_distribution<std::int64_t>{least, most}(random_);
    }

    Limit random_limit(Algorithm algorithm, Refill refill) {
        const bool is_bucket = algorithm == Algorithm::token_bucket || algorithm == Algorithm::leaky_bucket;
        const bool may_be_vast = algorithm != Algorithm::distinct && algorithm != Algorithm::sliding_log;
        const bool is_vast = may_be_vast && between(0, 2) == 0;
        const Units amount = is_vast ? between(1000, max_amount / 2) : between(1, 12);
        Limit limit{algorithm, amount, 1ms * between(1, is_vast ? 400'000'000 : 100'000)};
        if (is_bucket) limit.capacity(between(1, amount * 2));
        return limit.with(&LimitSpec::refill, refill)
            .with(&LimitSpec::slots, static_cast<unsigned>(between(1, 90)))
            .with(&LimitSpec::longest_delay, max_window);
    }

    Verdict ask(const Request& request) {
        const QueuedAdmission next{gate_.now().wall.time_since_epoch() / 1us, request.cost, request.member};
        const Verdict verdict = gate_.ask(request);
        const bool allowed = verdict.result == Result::allowed;
        const LimitSpec& spec = model_.spec;
        const std::int64_t slack = spec.algorithm == Algorithm::sliding_window ? model_.window() / spec.slots : 0;
        EXPECT_EQ(allowed, model_.admits(next, allowed ? 0 : slack));
        if (allowed && spec.algorithm == Algorithm::leaky_bucket) {
            const Units amount = model_.quota().amount;
            EXPECT_EQ(verdict.delay / 1us,
                      static_cast<std::int64_t>((model_.missing(next.time) + amount - 1) / amount));
        }
        if (allowed) model_.passed.push_back(next);
        if (slack == 0 && !is_distinct() && spec.algorithm != Algorithm::leaky_bucket) {
            const Units remaining = verdict.outcomes.at(0).remaining;
            EXPECT_TRUE(model_.admits({next.time, remaining}));
            EXPECT_FALSE(model_.admits({next.time, remaining + 1}));
        }
        return verdict;
    }

    std::mt19937_64 random_;
    Model model_;
    Gate gate_;
};

void run_trials(const BackendFactory& backend, Algorithm algorithm, Refill refill = Refill::smooth) {
    for (unsigned seed = 1; seed <= 20; ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Trial{backend, algorithm, refill, seed}.run();
    }
}

TEST_P(AnyStore, ASlidingLogKeepsToItsModel) {
    run_trials(GetParam(), Algorithm::sliding_log);
}

TEST_P(AnyStore, ASlidingWindowKeepsToItsModel) {
    run_trials(GetParam(), Algorithm::sliding_window);
}

TEST_P(AnyStore, AFixedWindowKeepsToItsModel) {
    run_trials(GetParam(), Algorithm::fixed_window);
}

TEST_P(AnyStore, ATokenBucketKeepsToItsModel) {
    run_trials(GetParam(), Algorithm::token_bucket);
}

TEST_P(AnyStore, ABucketThatRefillsByWindowKeepsToItsModel) {
    run_trials(GetParam(), Algorithm::token_bucket, Refill::window);
}

TEST_P(AnyStore, ALeakyBucketKeepsToItsModel) {
    run_trials(GetParam(), Algorithm::leaky_bucket);
}

TEST_P(AnyStore, ADistinctLimitKeepsToItsModel) {
    run_trials(GetParam(), Algorithm::distinct);
}

}  // namespace
}  // namespace headgate::test
