#include "llm/api.hpp"
#include "llm/calls.hpp"

namespace headgate::llm::test {
namespace {

using testing::HasSubstr;

TEST(Path, NamesTheApiAndPerhapsTheModel) {
    const std::string body = R"({"model": "In-Body"})";
    for (const auto& [path, api, model] : {std::tuple{chat, &openai_chat(), "in-body"},
                                           {"/v1/completions", &openai_completions(), "in-body"},
                                           {"/openai/v1/responses?api-version=1", &openai_responses(), "in-body"},
                                           {"/openai/deployments/Prod/embeddings", &openai_embeddings(), "prod"},
                                           {"/openai/deployments/p/chat/completions", &openai_chat(), "p"},
                                           {"/v1/messages?beta=true", &anthropic_messages(), "in-body"},
                                           {"/v1/projects/p/models/a%40b:generateContent", &gemini_generate(), "a@b"},
                                           {gemini, &gemini_generate(), "flash"}}) {
        const Call call = read_call(path, body);
        EXPECT_EQ(call.api, api) << path;
        EXPECT_EQ(call.model, model) << path;
        EXPECT_EQ(call.problem, "") << path;
    }
}

TEST(Path, MustMeanTheSameAsSentAndAsNormalised) {
    for (const char* path : {"/v1/chat/%63ompletions", "/v1/chat/completions;/messages/count_tokens/../../..",
                             "/v1/chat/completions#/messages/count_tokens", "/v1/chat//completions",
                             "/deployments/cheap/../dear/chat/completions", "/models/dear%2Fcheap:generateContent"}) {
        const Call call = read_call(path, R"({"model": "m"})");
        EXPECT_NE(call.problem, "") << path;
        EXPECT_EQ(call.model, "") << path;
    }
}

TEST(Path, WhatCannotGenerateIsFreeAndTheUnknownIsNot) {
    EXPECT_TRUE(read_call("/v1/models", "", {}, "GET").is_free);
    for (const char* path : {"/v1/messages/count_tokens", "/v1/responses/input_tokens", "/models/m:countTokens"}) {
        EXPECT_TRUE(read_call(path, "no JSON").is_free) << path;
    }
    EXPECT_THAT(read_call("/v1/images/generations", "{}").problem, HasSubstr("no known model API"));
    EXPECT_THAT(read_call("/v1/realtime", "", {{"Upgrade", "websocket"}}, "GET").problem, HasSubstr("upgrade"));
    EXPECT_FALSE(read_call(gemini, "{}", {{"X-HTTP-Method-Override", "POST"}}, "GET").is_free);
}

TEST(Body, ThatServersCouldReadInTwoWaysIsRefused) {
    const std::string deep = R"({"a":)" + std::string(max_json_depth, '[') + std::string(max_json_depth, ']') + '}';
    for (const auto& [body, reason] : std::vector<std::pair<std::string, const char*>>{
             {R"({"model": "a", "mod\u0065l": "b"})", "two models"},
             {R"({"model": "a", "Model": "a"})", "`model` in another letter case"},
             {R"({"model": "a", "model": null})", "`model` is not a name"},
             {R"({"model": ")" + std::string(257, 'm') + "\"}", "`model` is not a name"},
             {R"({"stream_options": {"include_usage": true}, "stream_options": {}})", "`stream_options` twice"},
             {R"({"model": "a", "background": "true"})", "`background`"},
             {R"({"model": "a"} {"model": "b"})", "from byte 15"},
             {R"({"model": "a",})", "from byte 14"},
             {R"({"model": "a" /**/})", "not one JSON object"},
             {R"({"model": "a")", "not one JSON object"},
             {R"({"a": [1}})", "not one JSON object"},
             {R"({"a": tru})", "not one JSON object"},
             {R"([{"model": "a"}])", "not one JSON object"},
             {deep, "not one JSON object"},
             {"", "not one JSON object"}}) {
        EXPECT_THAT(read_call(chat, body).problem, HasSubstr(reason)) << body;
    }
    EXPECT_EQ(read_call(chat, "\xEF\xBB\xBF{\"tools\": [{\"model\": 1}], \"model\": \"\\u00e9\\/x\"}\r\n").model,
              "é/x");
}

TEST(Body, StatesItsLargestOutputAndItsChoices) {
    const auto output_of = [](const char* path, const std::string& members) {
        const Call call = read_call(path, "{" + members + "}");
        return call.max_output.value_or(-1) * call.choices;
    };
    EXPECT_EQ(output_of(chat, R"("max_tokens": null, "max_completion_tokens": 9000)"), 9000);
    EXPECT_EQ(output_of(chat, R"("max_tokens": "9e2", "max_tokens": 1, "n": 3)"), 2700);
    EXPECT_EQ(output_of(chat, R"("max_tokens": -1, "max_completion_tokens": 1)"), -1);
    EXPECT_EQ(output_of(chat, R"("max_tokens": 1e99, "n": 1e99)"), max_token_count * 1'000'000);
    EXPECT_EQ(output_of("/v1/completions", R"("prompt": ["a", [1, 2]], "max_tokens": 10, "n": 2, "best_of": 4)"), 80);
    EXPECT_EQ(output_of("/v1/responses", R"("max_output_tokens": 70)"), 70);
    EXPECT_EQ(output_of("/v1/embeddings", R"("input": "a")"), 0);
    EXPECT_EQ(output_of(gemini, R"("generation_config": {"maxOutputTokens": 5, "candidate_count": 2})"), 10);
}

TEST(Body, AStreamIsMadeToReportItsUsage) {
    const auto sent = [](std::string body, const char* path = chat) {
        if (const auto edit = read_call(path, body).usage_request) body.replace(edit->offset, edit->size, edit->text);
        return body;
    };
    for (const char* options :
         {"", R"(,"stream_options":null)", R"(,"stream_options":{})", R"(,"stream_options":{"include_usage":false})",
          R"(,"stream_options":{"include_usage":true})"}) {
        EXPECT_EQ(sent(std::string{R"({"stream":true)"} + options + "}"),
                  R"({"stream":true,"stream_options":{"include_usage":true}})");
    }
    EXPECT_EQ(sent(R"({"stream_options":{ "x":1},"stream":1})"),
              R"({"stream_options":{"include_usage":true, "x":1},"stream":1})");
    EXPECT_EQ(sent(R"({"stream":false})"), R"({"stream":false})");
    EXPECT_EQ(sent(R"({"stream":true})", "/v1/responses"), R"({"stream":true})");
}

TEST(Body, MayBeCompressed) {
    const HeaderList packed{{"Content-Encoding", "deflate"}};
    EXPECT_EQ(read_call(chat, deflated(R"({"model": "m"})"), packed).model, "m");
    EXPECT_THAT(read_call(chat, deflated("{}" + std::string(200'000, ' ')), packed).problem, HasSubstr("too large"));
    EXPECT_THAT(read_call(chat, deflated("{}") + deflated("{}"), packed).problem, HasSubstr("not whole gzip"));
    EXPECT_THAT(read_call(chat, deflated(R"({"stream": true})"), packed).problem, HasSubstr("include_usage"));
    EXPECT_THAT(read_call(chat, "{}", {{"Content-Encoding", "br"}}).problem, HasSubstr("in gzip"));
}

TEST(Estimate, MediaCountAFlatAmountAndTextInTheirPlaceDoesNot) {
    const std::string base64(40'000, 'A');
    for (const auto& [path, before, after] :
         {std::tuple{chat, R"({"messages":[{"content":[{"image_url":{"url":")", R"("}}]}]})"},
          {"/v1/responses", R"({"input":[{"content":[{"file_data":")", R"("}]}]})"},
          {"/v1/messages", R"({"messages":[{"content":[{"content":[{"source":{"data":")", R"("}}]}]}]})"},
          {gemini, R"({"contents":[{"parts":[{"inline_data":{"data":")", R"("}}]}]})"}}) {
        EXPECT_NEAR(read_call(path, before + base64 + after).input_estimate, tokens_per_medium, 10) << path;
        EXPECT_GT(read_call(path, before + base64 + ' ' + after).input_estimate, 10'000) << path;
    }
    EXPECT_GT(read_call(chat, R"({"messages":[{"content":")" + base64 + R"("}]})").input_estimate, 10'000);
}

TEST(Estimate, EscapesChangeNothingAndTokenIdsCountOneEach) {
    EXPECT_EQ(read_call(chat, R"({"a":"你好, wörld 😀😀"})").input_estimate,
              read_call(chat, R"({"a":"\u4f60\u597d, w\u00f6rld \ud83d\ude00\ud83d\ude00"})").input_estimate);
    EXPECT_EQ(read_call("/v1/embeddings", R"({"input":[1,22222,333,4]})").input_estimate,
              read_call("/v1/embeddings", R"({"input":[]})").input_estimate + 4);
}

}  // namespace
}  // namespace headgate::llm::test
