#include "envoy/ratelimit_config.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "config/setting.hpp"

namespace headgate::envoy {
namespace {

// That server neither trims text nor fills in `${NAME}`.
std::string literal_text(const Setting& value) {
    if (value.is_list() || value.is_map()) throw BadInput{"`{}` takes one value", value.name()};
    return value.written();
}

std::string required_text(const Setting& value) {
    std::string text = literal_text(value);
    if (text.empty()) throw BadInput{"`{}` is empty; give it a value", value.name()};
    return text;
}

bool is_set(const Section& section, std::string_view key) {
    bool flag = false;
    section.read(key, [&flag](const Setting& value) { flag = !value.is_empty() && value.flag(); });
    return flag;
}

void each_item(const Section& section, std::string_view key, const std::function<void(const Setting&)>& read) {
    section.read(key, [&read](const Setting& list) {
        if (!list.is_empty() && !list.is_empty_list()) list.each(read);
    });
}

void read_configured_rate(const Section& section, ConfiguredLimit& limit) {
    section.require("unit", "minute", [&limit](const Setting& value) {
        limit.unit = time_unit_named(literal_text(value));
        if (limit.unit == TimeUnit::unknown) {
            throw BadInput{"`{}` is no unit; write second, minute, hour, day, week, month or year", value.written()};
        }
        if (limit.unit == TimeUnit::week) value.warn("a week now begins on Monday, and not on Thursday");
    });
    section.read("requests_per_unit", [&limit](const Setting& value) {
        limit.requests_per_unit = value.is_empty() ? 0 : static_cast<std::uint32_t>(value.number(0, UINT32_MAX));
    });
}

ConfiguredLimit read_configured_limit(const Setting& map) {
    ConfiguredLimit limit;
    const Section section{map, {"requests_per_unit", "unit", "unlimited", "name", "replaces"}};
    if (!is_set(section, "unlimited")) {
        read_configured_rate(section, limit);
    } else if (const Setting* unit = section.find("unit"); unit != nullptr && !unit->is_empty()) {
        unit->error("an unlimited rate has no `unit`; remove one of them");
    }
    section.read("name", [&limit](const Setting& value) { limit.name = literal_text(value); });
    each_item(section, "replaces", [&limit](const Setting& item) {
        Section{item, {"name"}}.require("name", "other_limit", [&limit](const Setting& value) {
            if (limit.replaces.emplace_back(required_text(value)) == limit.name) {
                throw BadInput{"a limit cannot replace itself; remove this"};
            }
        });
    });
    return limit;
}

void note_what_is_lost(const Section& section) {
    for (const std::string_view key : {"detailed_metric", "value_to_metric"}) {
        if (!is_set(section, key)) continue;
        section.find(key)->warn(
            fmt::format("`{}` is left out: metrics go by limit, and the dashboard lists the busiest keys", key));
    }
    if (is_set(section, "quota_mode")) {
        section.find("quota_mode")
            ->warn("`quota_mode` is left out: this limit now refuses a call even if another quota has room");
    }
    section.read("metadata", [](const Setting& value) { value.warn("`metadata` is left out: none is sent to Envoy"); });
}

void read_configured_descriptors(const Section& parent, std::vector<ConfiguredDescriptor>& siblings) {
    std::set<std::pair<std::string, std::string>> known;
    for (const ConfiguredDescriptor& sibling : siblings) known.emplace(sibling.key, sibling.value);
    each_item(parent, "descriptors", [&](const Setting& item) {
        ConfiguredDescriptor descriptor;
        const Section section{item,
                              {"key", "value", "rate_limit", "descriptors", "shadow_mode", "share_threshold",
                               "quota_mode", "detailed_metric", "value_to_metric", "metadata"}};
        section.require("key", "remote_address", [&](const Setting& value) { descriptor.key = required_text(value); });
        section.read("value", [&](const Setting& value) { descriptor.value = literal_text(value); });
        section.read("rate_limit", [&](const Setting& value) {
            if (!value.is_empty()) descriptor.limit = read_configured_limit(value);
        });
        descriptor.shadow_mode = is_set(section, "shadow_mode");
        descriptor.share_threshold = is_set(section, "share_threshold");
        if (descriptor.share_threshold && !descriptor.is_wildcard()) {
            section.find("share_threshold")->error("`share_threshold` needs a `value` with a `*`; remove it");
        }
        note_what_is_lost(section);
        read_configured_descriptors(section, descriptor.descriptors);
        if (!known.emplace(descriptor.key, descriptor.value).second) {
            throw BadInput{"an earlier descriptor has the same key and value; keep one of them"};
        }
        siblings.push_back(std::move(descriptor));
    });
}

void read_configured_domain(const Setting& root, std::vector<ConfiguredDomain>& domains) {
    if (!root.is_map()) throw BadInput{"this is no configuration of envoyproxy/ratelimit, which begins with `domain:`"};
    const Section section{root, {"domain", "descriptors"}};
    section.require("domain", "edge", [&](const Setting& value) {
        const std::string name = required_text(value);
        auto domain = std::find_if(domains.begin(), domains.end(),
                                   [&name](const ConfiguredDomain& other) { return other.name == name; });
        if (domain == domains.end()) {
            domain = domains.insert(domain, {name});
        } else {
            value.warn("an earlier file has this domain too; they are merged, as with MERGE_DOMAIN_CONFIG");
        }
        read_configured_descriptors(section, domain->descriptors);
    });
}

}  // namespace

void RatelimitConfig::add_file(const std::string& yaml, const std::filesystem::path& file) {
    const YamlDocument document = parse_yaml(yaml);
    const LoadOptions options;
    Reading reading{.options = options, .errors = document.errors};
    if (document.root) {
        Setting{*document.root, reading, "the file"}.attempt(
            [this](const Setting& root) { read_configured_domain(root, domains); });
    }
    for (std::string& line : remarks_as_lines(std::move(reading.errors), file)) errors.push_back(std::move(line));
    for (std::string& line : remarks_as_lines(std::move(reading.warnings), file)) notes.push_back(std::move(line));
}

}  // namespace headgate::envoy
