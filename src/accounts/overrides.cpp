#include "accounts/overrides.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "accounts/printable_key.hpp"
#include "base/bad_input.hpp"
#include "config/quantities.hpp"
#include "limit/quota.hpp"

namespace headgate {
namespace {

Quota parse_override_rate(const LimitSpec& spec, const std::string& value) {
    const Rate rate = *parse_rate(value);
    if (rate.unit != spec.unit && (rate.unit != Unit::count || spec.unit == Unit::dollars)) {
        throw BadInput{"`{}` is not in this limit's unit; write the amount as in `{}`", value,
                       describe_amount(spec.unit == Unit::dollars ? 5 * units_per_dollar : 5000,
                                       spec.unit == Unit::tokens ? Unit::count : spec.unit)};
    }
    const auto has_its_window = [&rate](const Quota& quota) { return quota.window == rate.window; };
    if (!spec.bandwidth && !spec.quotas.empty() &&
        std::none_of(spec.quotas.begin(), spec.quotas.end(), has_its_window)) {
        throw BadInput{
            "this limit counts per {0}, and another window would lose what was spent; give the amount per {0}",
            describe_window(spec.quotas.front().window)};
    }
    return make_quota(spec, rate.amount, rate.window);
}

// A limit's `per` may have changed since the override was made. The address may stand in for any attribute.
bool fits_limit(std::string_view key, const LimitSpec& spec) {
    const std::string_view attribute = key.substr(0, key.find('='));
    return attribute == "ip" || spec.keyed_by.starts_with(attribute);
}

}  // namespace

void save_override_record(Database& database, const OverrideRecord& record, std::int64_t revision) {
    database.execute(
        "INSERT INTO headgate_overrides VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (limit_name, counter_key) "
        "DO UPDATE SET kind = $3, value = $4, until = $5, revision = $6",
        {record.limit, printable_key(record.key), record.kind, record.value, to_stored_time(record.until), revision});
}

std::vector<OverrideRecord> load_override_changes(Database& database, std::int64_t revision) {
    std::vector<OverrideRecord> records;
    database.execute(
        "SELECT limit_name, counter_key, kind, value, until FROM headgate_overrides WHERE revision > $1 "
        "ORDER BY revision",
        {revision}, [&records](const SqlRow& row) {
            records.push_back({std::string{row.text(0)}, original_key(row.text(1)), std::string{row.text(2)},
                               std::string{row.text(3)}, from_stored_time(row.integer(4))});
        });
    return records;
}

std::string_view kind_of_limit(const LimitSpec& spec) {
    if (spec.bandwidth) return "bandwidth";
    if (spec.algorithm == Algorithm::concurrent) return "concurrent";
    return spec.algorithm == Algorithm::distinct ? "distinct" : "rate";
}

std::optional<Quota> quota_of_override(const LimitSpec& spec, const OverrideRecord& record) {
    if (record.kind != kind_of_limit(spec)) {
        throw BadInput{"this is a `{0}` limit, and an override cannot change that; send `{0}`", kind_of_limit(spec)};
    }
    if (!fits_limit(record.key, spec)) throw BadInput{"the limit is now kept per {}", spec.keyed_by};
    if (is_unlimited(record.value) && !spec.adaptive) return std::nullopt;
    const Quota quota = spec.algorithm == Algorithm::concurrent
                            ? make_quota(spec, spec.adaptive ? 1 : parse_amount(record.value), {})
                            : parse_override_rate(spec, record.value);
    if (const auto problem = quota_problem(spec, quota)) throw BadInput{"{}", *problem};
    return quota;
}

void Overrides::enforce(Listed& entry, WallTime now, Problems& problems) {
    const OverrideRecord& record = entry.record;
    const auto position = positions_.find(record.limit);
    entry.problem.clear();
    try {
        if (position == positions_.end()) throw BadInput{"the rules have no such limit"};
        live_->put(position->second, record.key, quota_of_override((*limits_)[position->second], record), record.until);
    } catch (const BadInput& problem) {
        if (position != positions_.end()) live_->erase(position->second, record.key);
        entry.problem = problem.what();
        if (now < record.until) problems.emplace(record.limit, entry.problem);
    }
}

std::vector<std::string> Overrides::as_warnings(const Problems& problems) {
    std::vector<std::string> warnings;
    for (const auto& [limit, problem] : problems) {
        warnings.push_back(
            fmt::format("an override of `{}` has no effect: {}; GET /v1/overrides shows which", limit, problem));
    }
    return warnings;
}

std::vector<std::string> Overrides::configure(std::shared_ptr<const Config> config, WallTime now) {
    const std::lock_guard lock{mutex_};
    limits_ = config->limits;
    positions_.clear();
    for (LimitIndex i = 0; i < limits_->size(); ++i) positions_.emplace((*limits_)[i].name, i);
    live_ = std::make_shared<LiveOverrides>(limits_->size());
    Problems problems;
    for (auto& [name, entry] : entries_) enforce(entry, now, problems);
    return as_warnings(problems);
}

std::vector<std::string> Overrides::apply(const std::vector<OverrideRecord>& changes, WallTime now) {
    const std::lock_guard lock{mutex_};
    Problems problems;
    for (const OverrideRecord& record : changes) {
        const Name name{record.limit, record.key};
        if (!record.kind.empty() && now < record.until) {
            enforce(entries_[name] = {record}, now, problems);
        } else if (entries_.erase(name) != 0 && positions_.contains(record.limit)) {
            live_->erase(positions_.at(record.limit), record.key);
        }
    }
    return as_warnings(problems);
}

std::vector<std::string> Overrides::replace_with(std::vector<OverrideRecord> all, WallTime now) {
    std::set<Name> kept;
    for (const OverrideRecord& record : all) kept.emplace(record.limit, record.key);
    for (const Listed& old : list(now)) {
        if (!kept.contains({old.record.limit, old.record.key})) all.push_back({old.record.limit, old.record.key});
    }
    return apply(all, now);
}

void Overrides::forget_expired(WallTime now) {
    std::vector<OverrideRecord> expired;
    {
        const std::lock_guard lock{mutex_};
        for (const auto& [name, entry] : entries_) {
            if (entry.record.until <= now) expired.push_back(entry.record);
        }
    }
    apply(expired, now);
}

std::shared_ptr<const LiveOverrides> Overrides::live() const {
    const std::lock_guard lock{mutex_};
    return live_;
}

std::size_t Overrides::size() const {
    const std::lock_guard lock{mutex_};
    return entries_.size();
}

bool Overrides::has(const std::string& limit, const std::string& key, WallTime now) const {
    const std::lock_guard lock{mutex_};
    const auto found = entries_.find({limit, key});
    return found != entries_.end() && now < found->second.record.until;
}

std::vector<Overrides::Listed> Overrides::list(WallTime now, const Name& after, std::size_t most) const {
    const std::lock_guard lock{mutex_};
    std::vector<Listed> listed;
    for (auto entry = entries_.upper_bound(after); entry != entries_.end() && listed.size() < most; ++entry) {
        if (now < entry->second.record.until) listed.push_back(entry->second);
    }
    return listed;
}

}  // namespace headgate
