#include "redis/redis_worker.hpp"

#include "store/memory_store.hpp"

namespace headgate {
namespace {

class RedisStore final : public Store {
public:
    RedisStore(std::shared_ptr<RedisWorker> worker, std::shared_ptr<const SharedDecision::SharedRules> rules)
        : worker_{std::move(worker)}, rules_{std::move(rules)}, memory_{rules_->limits} {}

    bool decide(Admission& admission, Instant now) override {
        const auto is_local = [this](const Charge& charge) { return rules_->rules[charge.limit].empty(); };
        if (std::all_of(admission.charges->begin(), admission.charges->end(), is_local)) {
            return memory_.decide(admission, now);
        }
        return worker_->decide(rules_, admission, now);
    }

    void cancel(Admission& admission) override { worker_->cancel(admission); }

private:
    std::shared_ptr<RedisWorker> worker_;
    std::shared_ptr<const SharedDecision::SharedRules> rules_;
    MemoryStore memory_;
};

}  // namespace

std::shared_ptr<Store> RedisWorker::open(std::shared_ptr<const LocalLimits> limits) {
    auto rules = std::make_shared<SharedDecision::SharedRules>();
    rules->rules.resize(limits->limits.size());
    for (LimitIndex i = 0; i < limits->limits.size(); ++i) {
        if (!is_shared(limits->limits[i].spec())) continue;
        for (const WindowCounter& counter : limits->limits[i].counters()) {
            rules->rules[i].push_back(std::make_shared<SharedRule>(limits, i, counter.window));
        }
    }
    rules->limits = std::move(limits);
    return std::make_shared<RedisStore>(shared_from_this(), std::move(rules));
}

void RedisWorker::offer_routes(std::shared_ptr<const RedisRoutes> routes) {
    {
        const std::lock_guard lock{offer_mutex_};
        offered_routes_ = std::move(routes);
        has_offer_ = true;
    }
    loop().post([weak = weak_from_this()] {
        if (const auto self = weak.lock()) self->take_up_routes();
    });
}

void RedisWorker::take_up_routes() {
    if (!has_offer_.load(std::memory_order_relaxed)) return;
    {
        const std::lock_guard lock{offer_mutex_};
        has_offer_ = false;
        channel_.set_routes(std::move(offered_routes_));
    }
    // These go ahead of the requests that follow.
    slots_.renew_all(loop().now().steady);
    fallback_.report();
}

void RedisWorker::keep_up() {
    slots_.keep_up(loop().now().steady);
    fallback_.report();
}

void RedisWorker::drain(std::function<void()> done) {
    keep_up();
    await_idle(std::move(done));
}

void RedisWorker::await_idle(std::function<void()> done) {
    // Again each time, for a lease that was on its way.
    leases_.give_back_all();
    if (batcher_.is_idle()) return done();
    channel_.after_next_call([this, then = std::move(done)] { await_idle(then); });
}

bool RedisWorker::decide(std::shared_ptr<const SharedDecision::SharedRules> rules, Admission& admission, Instant now) {
    take_up_routes();
    if (spare_.empty()) spare_.push_back(&decisions_.emplace_back(*this));
    SharedDecision& decision = *spare_.back();
    spare_.pop_back();
    return decision.begin(std::move(rules), admission, now);
}

void RedisWorker::cancel(const Admission& admission) {
    for (SharedDecision& decision : decisions_) {
        if (decision.awaited_by() == &admission) return decision.cancel();
    }
}

}  // namespace headgate
