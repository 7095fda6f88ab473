#include <algorithm>

#include "logging/access_record.hpp"
#include "proxy/exchange.hpp"

namespace headgate {

std::string_view Exchange::request_id() {
    if (current_.request_id.empty())
        current_.request_id = context_.request_ids.keep_or_make(*current_.head, request_id_text_);
    return current_.request_id;
}

// Whether it was refused, or would have been by a dry run.
bool Exchange::is_worth_showing() const {
    const Verdict& verdict = admission_.verdict;
    return current_.is_decided &&
           (verdict.result != Result::allowed || std::any_of(verdict.outcomes.begin(), verdict.outcomes.end(),
                                                             [](const Outcome& outcome) { return !outcome.allowed; }));
}

void Exchange::log(unsigned status, std::uint64_t bytes, Instant now) {
    const Request& request = current_.client->request();
    const RequestHead& head = *current_.head;
    const bool is_combined = has_access_log() && settings().log.format == AccessLogFormat::combined;

    RuleEvaluator& rules = snapshot_->evaluator;
    std::string& safe_text = context_.text;
    safe_text.clear();
    // Of a target that is not a path, the rules cannot tell which part is a credential.
    if (head.target.starts_with('/') || head.target == "*") rules.append_safe_target(safe_text, head.target);
    const std::size_t target_size = safe_text.size();
    if (is_combined) rules.append_safe_target(safe_text, head.fields.find("Referer").value_or(""));

    AccessRecord record{.time = current_.decided_at.wall,
                        .address = request.peer,
                        .method = head.method,
                        .host = head.host,
                        .target = std::string_view{safe_text}.substr(0, target_size),
                        .version = request.version,
                        .status = status,
                        .bytes = bytes,
                        .duration = now.steady - current_.decided_at.steady,
                        .request_id = request_id(),
                        .referer = std::string_view{safe_text}.substr(target_size)};
    if (is_combined) record.user_agent = head.fields.find("User-Agent").value_or("");
    if (current_.is_decided) record.decision.emplace(decision());
    if (!request.error) {
        // Without an access log few requests are shown, so only those pay for working out the whole sender.
        const bool is_described = current_.is_judged && has_access_log();
        if (!is_described) rules.evaluate({head, request.peer, current_.decided_at, "", true}, context_.description);
        const Sender& sender = is_described ? evaluation_.sender : context_.description.sender;
        record.address = sender.address;
        record.user = sender.user;
        record.location = sender.location;
        record.plan = sender.plan;
        if (current_.is_judged && evaluation_.server) record.server = settings().servers[*evaluation_.server].name;
    }

    std::string& line = context_.line;
    line.clear();
    is_combined ? append_combined_line(line, record) : append_json_line(line, record);
    has_access_log() ? context_.logs.access.write(line) : context_.logs.console.write_refusal(line);
}

}  // namespace headgate
