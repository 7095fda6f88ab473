#include "base/text.hpp"
#include "config/limit_draft.hpp"
#include "config/read_selector.hpp"

namespace headgate {
namespace {

ReplyMeasure read_reply_measure(const Setting& item) {
    const std::string text = Vocabulary::attribute_text(item);
    std::string_view name = text;
    const std::string kind = lowercase(trim(take_until(name, ':')));
    name = trim(name);
    if (kind == "response-bytes" && name.empty()) return {};
    if (kind == "response-json") return {.kind = ReplyMeasure::Kind::json, .pointer = parse_json_pointer(name)};
    if (kind == "response-header" && is_token(name))
        return {.kind = ReplyMeasure::Kind::header, .header = std::string{name}};
    throw BadInput{"`settle` cannot be `{}`; write response-header:NAME, response-json:/pointer or response-bytes",
                   text};
}

void read_reservation(const Section& section, LimitDraft& limit, Vocabulary& vocabulary) {
    Cost& cost = limit.rule.cost;
    section.read("reserve", [&](const Setting& value) {
        const std::string text = Vocabulary::attribute_text(value);
        if (text.front() == '-' || (text.front() >= '0' && text.front() <= '9')) {
            cost.otherwise = value.number(1, max_amount);
        } else {
            cost.reserve = vocabulary.attribute(value);
        }
    });
    section.read("settle", [&](const Setting& list) {
        limit.spec.settles = true;
        list.each([&](const Setting& item) { cost.settle.push_back(read_reply_measure(item)); });
    });
}

CostCase read_cost_case(const Setting& item, Vocabulary& vocabulary) {
    CostCase priced;
    const Section section{item, {"match", "cost"}};
    section.read("match", [&](const Setting& value) { priced.match = read_selector(value, vocabulary); });
    section.require("cost", "5", [&](const Setting& value) { priced.cost = value.number(0, max_amount); });
    return priced;
}

bool is_reservation(const Setting& setting) {
    if (!setting.is_map()) return false;
    for (const SettingEntry& entry : setting.entries()) {
        if (entry.key.is("match") || entry.key.is("cost")) return false;
    }
    return true;
}

void read_cost(const Setting& setting, LimitDraft& limit, Vocabulary& vocabulary) {
    Cost& cost = limit.rule.cost;
    if (is_reservation(setting)) {
        read_reservation(Section{setting, {"reserve", "settle"}}, limit, vocabulary);
        return;
    }
    if (!setting.is_list() && !setting.is_map()) {
        cost.otherwise = setting.number(0, max_amount);
        return;
    }
    bool is_complete = false;
    setting.each([&](const Setting& item) {
        if (is_complete) throw BadInput{"this is never reached; put the cost without `match` last"};
        CostCase priced = read_cost_case(item, vocabulary);
        is_complete = priced.match.empty();
        if (is_complete) {
            cost.otherwise = priced.cost;
        } else {
            cost.cases.push_back(std::move(priced));
        }
    });
}

void read_counted_status(const Setting& item, StatusSet& counted) {
    const std::string text = lowercase(item.text());
    const bool is_class = text.size() == 3 && text.ends_with("xx");
    const unsigned first = parse_integer<unsigned>(is_class ? text.substr(0, 1) + "00" : text).value_or(0);
    if (first < 100 || first > 599)
        throw BadInput{"`{}` is not a status; write 401, 2xx or a list such as [401, 403]", text};
    for (unsigned status = first; status < first + (is_class ? 100 : 1); ++status) counted.set(status);
}

}  // namespace

void read_price(const Section& section, LimitDraft& limit, Vocabulary& vocabulary) {
    section.read("cost", [&](const Setting& value) { read_cost(value, limit, vocabulary); });
    section.read("count", [&](const Setting& list) {
        limit.spec.counts_by_status = true;
        list.each([&](const Setting& item) { read_counted_status(item, limit.rule.counted); });
    });
}

}  // namespace headgate
