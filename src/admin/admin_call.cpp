#include "admin/admin_call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "accounts/database_thread.hpp"
#include "base/bad_input.hpp"

namespace headgate {

LimitIndex AdminCall::limit() const {
    const LimitSpecs& limits = *config->limits;
    const auto found =
        std::find_if(limits.begin(), limits.end(), [this](const LimitSpec& spec) { return spec.name == subject; });
    if (found != limits.end()) return static_cast<LimitIndex>(found - limits.begin());
    throw AdminProblem{404, fmt::format("no limit is named '{}'; GET /v1/limits lists them", subject)};
}

Accounts& AdminCall::accounts() const {
    if (gateway.accounts().has_database()) return gateway.accounts();
    throw AdminProblem{409, "this needs a database; add `database: accounts.db` to the rules"};
}

void AdminCall::log_change(std::string_view change) const {
    gateway.log().info(fmt::format("admin API: {}", change));
}

void AdminCall::answer_from(DatabaseThread& thread, std::function<HttpReply(Database&)> work) const {
    const auto reply = std::make_shared<HttpReply>();
    const auto run = [reply, job = std::move(work)](Database& database) {
        try {
            *reply = job(database);
        } catch (const AdminProblem& problem) {
            *reply = problem_reply(problem.status, problem.what());
        } catch (const BadInput& problem) {
            *reply = problem_reply(400, problem.what());
        }
    };
    thread.submit({run, [reply, answer = done](const std::string& failure) {
                       answer(failure.empty() ? std::move(*reply) : database_unreachable(failure));
                   }});
}

}  // namespace headgate
