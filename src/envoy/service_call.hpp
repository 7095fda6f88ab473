#pragma once

#include "envoy/call_charges.hpp"
#include "envoy/service.hpp"
#include "limiter/limit_check.hpp"

namespace headgate::envoy {

// One call to the service: its body is collected and decoded, its descriptors are charged, and it is answered.
class ServiceCall final : public RequestHandler, DeadlineObserver, VerdictObserver {
public:
    ServiceCall(ServiceContext& context, ObjectPool<ServiceCall>& pool);

    // The client owns the call from here on.
    void start(ClientStream& client);

private:
    enum class Method { should_rate_limit, health_check, json };
    enum class Stage { reading, deciding };

    void on_progress() override;
    void on_deadline() override;
    void on_client_gone() override;
    void on_verdict() override { answer(context_.loop.tick()); }
    void on_recalled() override;
    void recycle() override { pool_.give_back(std::unique_ptr<ServiceCall>{this}); }

    // These throw CallError.
    [[nodiscard]] bool collect_body();
    void answer_health_check();
    void decide();

    void answer(Instant now);
    void fill_response(const Decision& decision);
    [[nodiscard]] std::size_t send_response(Instant now);
    void fail(const CallError& error);
    void answer_problem(HttpError error);
    void log(unsigned status, std::size_t bytes, const Decision* decision, Instant now);
    void end(unsigned status, LimitCheck::Ending charges, Instant now);

    ServiceContext& context_;
    ObjectPool<ServiceCall>& pool_;
    ClientStream* client_ = nullptr;
    std::shared_ptr<Limiter> limiter_;
    Method method_ = Method::json;
    Stage stage_ = Stage::reading;
    SteadyTime arrived_at_;
    std::string body_;
    std::string domain_;
    Deadline deadline_;
    CallCharges charges_;
    LimitCheck check_;
};

}  // namespace headgate::envoy
