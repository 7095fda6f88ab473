#include "app/sample_model.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

#include "llm/api.hpp"

namespace headgate {
namespace {

// Each word counts as a token, as do four bytes of the messages.
constexpr const char* sample_answer =
    "I am the sample model of headgate, and this is all that I can say. Each call reports the tokens that it used, so "
    "you can watch a budget run down without a provider or a bill.";
constexpr std::size_t bytes_per_token = 4;
constexpr Duration time_per_word = std::chrono::milliseconds{30};

struct SampleCompletion {
    explicit SampleCompletion(const nlohmann::json& call)
        : words(absl::StrSplit(sample_answer, ' ')),
          common{{"id", "chatcmpl-sample"}, {"created", 0}, {"model", call.at("model").get<std::string>()}} {
        for (const char* name : {"max_tokens", "max_completion_tokens"}) {
            if (!call.contains(name) || !call[name].is_number_unsigned() || call[name] >= words.size()) continue;
            words.resize(call[name].get<std::size_t>());
            finish_reason = "length";
        }
        std::size_t input = 0;
        for (const nlohmann::json& message : call.at("messages")) {
            const nlohmann::json& content = message.at("content");
            input += 1 + (content.is_string() ? content.get_ref<const std::string&>().size() / bytes_per_token : 0);
        }
        usage = {{"prompt_tokens", input}, {"completion_tokens", words.size()}, {"total_tokens", input + words.size()}};
    }

    [[nodiscard]] std::string object(const char* kind, nlohmann::json members) const {
        members.update(common);
        members["object"] = kind;
        return members.dump();
    }

    [[nodiscard]] std::string whole() const {
        const nlohmann::json message{{"role", "assistant"}, {"content", absl::StrJoin(words, " ")}};
        const nlohmann::json choice{{"index", 0}, {"message", message}, {"finish_reason", finish_reason}};
        return object("chat.completion", {{"choices", {choice}}, {"usage", usage}}) + '\n';
    }

    [[nodiscard]] std::vector<std::string> events(bool reports_usage) const {
        std::vector<std::string> all;
        const auto add = [&](nlohmann::json members) {
            all.push_back("data: " + object("chat.completion.chunk", std::move(members)) + "\n\n");
        };
        const auto add_choice = [&](const nlohmann::json& delta, const nlohmann::json& finish) {
            const nlohmann::json choice{{"index", 0}, {"delta", delta}, {"finish_reason", finish}};
            add({{"choices", {choice}}});
        };
        add_choice({{"role", "assistant"}}, nullptr);
        for (const std::string& word : words) add_choice({{"content", all.size() == 1 ? word : " " + word}}, nullptr);
        add_choice(nlohmann::json::object(), finish_reason);
        if (reports_usage) add({{"choices", nlohmann::json::array()}, {"usage", usage}});
        all.emplace_back("data: [DONE]\n\n");
        return all;
    }

    std::vector<std::string> words;
    nlohmann::json common;
    const char* finish_reason = "stop";
    nlohmann::json usage;
};

HttpReply paced_stream(std::vector<std::string> events, HttpServer& server) {
    const auto unsent = std::make_shared<std::vector<std::string>>(events.rbegin(), events.rend());
    const auto send_next = [unsent, &server](const HttpPieceCallback& send) {
        HttpPiece piece{unsent->back(), unsent->size() > 1 ? HttpPiece::Next::more : HttpPiece::Next::end};
        unsent->pop_back();
        server.post_after(time_per_word, [send, piece = std::move(piece)] { send(piece); });
    };
    return {.content_type = "text/event-stream", .more = send_next};
}

}  // namespace

HttpReply sample_chat_completion(std::string_view body, HttpServer& server) {
    try {
        const nlohmann::json call = nlohmann::json::parse(body);
        const SampleCompletion completion{call};
        if (!call.value("stream", false)) return {.content_type = "application/json", .body = completion.whole()};
        return paced_stream(completion.events(call.value("/stream_options/include_usage"_json_pointer, false)), server);
    } catch (const nlohmann::json::exception&) {
        HttpReply reply{.status = 400, .content_type = "application/json"};
        llm::openai_chat().append_error(reply.body,
                                        {400, "Send JSON with `model`, and `messages` that have `content`."});
        return reply;
    }
}

}  // namespace headgate
