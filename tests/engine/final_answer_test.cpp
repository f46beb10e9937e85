#include "engine/workers/final_answer.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/values.hpp"

namespace perdure {
namespace {

Answer judged(std::string text, std::vector<ToolOffer> tools = {{.name = "refund"}}) {
  Answer answer{std::move(text)};
  judge_answer(answer, {.tools = std::move(tools)});
  return answer;
}

TEST(FinalAnswers, ReasoningIsNotOutput) {
  for (const auto& [text, output] : std::vector<std::pair<std::string, std::string>>{
           {"<think>Hm.</think>\n\nShipped.", "Shipped."},
           {" <think>a</think> <think>b</think>Shipped.", "Shipped."},
           {"<think>```\nunclosed fence</think>Shipped.", "Shipped."},
           {"The template opened it.\n</think>\n\nShipped.", "Shipped."},
           {"The template opened it.</think>Shipped.", "Shipped."},
           {"Hello.\n<think>a</think>\nShipped.\n<think>b</think>", "Hello.\nShipped."},
           {R"(say "ok"</think>Done.)", "Done."},
           {"say \"ok\"</think>\nDone.", "Done."},
           {"a lone ` mark</think>Done.", "Done."},
           {"**Done**<think>x</think>", "**Done**"},
           {"Answer: <think>a plan</think> 42", "Answer: 42"},
           {"Hello. <think>a</think> Shipped.", "Hello. Shipped."},
           {R"(<think>a</think>{"b": "c. <think>d</think>"})", R"({"b": "c. <think>d</think>"})"}}) {
    const Answer answer = judged(text);
    EXPECT_EQ(answer.output, output);
    EXPECT_EQ(answer.text, text);
    EXPECT_FALSE(answer.flaw) << text;
  }
}

TEST(FinalAnswers, OneWithNothingButReasoningIsEmpty) {
  for (const char* text : {"", " \n", "<think>Hm.</think>\n", "<think>Hm, and", "Hm.\n</think>",
                           "so I should refund it</think>", "Okay. <think>should I"})
    EXPECT_EQ(judged(text).flaw, AnswerFlaw::kEmpty) << text;
}

TEST(FinalAnswers, ACallWrittenAsTextIsNoAnswer) {
  for (const char* text :
       {"<tool_call>\n{\"name\": \"refund\", \"arguments\": {}}\n</tool_call>",
        R"(I will refund it. <tool_call>{"name": "made_up"}</tool_call>)",
        "<think>Hm.</think><tool_call>refund\n<arg_key>order</arg_key></tool_call>",
        "<tool_call>\n<function=refund>\n</function>\n</tool_call>",
        R"(<function=refund>{"order": 17}</function>)", "Sure.\n<function_calls>\n<invoke name=\"refund\">",
        R"([TOOL_CALLS]refund[ARGS]{"order": 17})", R"(<|python_tag|>{"name": "refund", "parameters": {}})",
        R"({"name": "refund", "parameters": {}})",
        "```json\n[{\"function\": {\"name\": \"refund\", \"arguments\": \"{}\"}}]\n```",
        "[refund(order=17)]"}) {
    EXPECT_EQ(judged(text).flaw, AnswerFlaw::kCallAsText) << text;
    EXPECT_FALSE(judged(text, {}).flaw) << text;
  }
}

TEST(FinalAnswers, ACallIsFoundAfterWordsAndInsideAnyWrapping) {
  const std::string call = R"({"name": "refund", "arguments": {"why": "a \"}\" \\"}})";
  for (const std::string& text :
       {"I will refund it now: <tool_call>" + call + "</tool_call>",
        "With <tool_call>\n" + call + "\n</tool_call> it is refunded.", "I will refund it.\n" + call,
        "I will refund it.\n```json\n" + call + "\n```",
        "```xml\n<tool_call>\n" + call + "\n</tool_call>\n```", "<tools>" + call + "</tools>",
        fmt::format("{0}\n{0}", call), std::string("Now: <function=refund>{}</function>"),
        std::string(R"x(refund(order=17, why="late (3 days)"))x"), std::string("refund(why='a :)', n=(1))")})
    EXPECT_EQ(judged(text).flaw, AnswerFlaw::kCallAsText) << text;
  for (const std::string& text : {"Qwen writes `<tool_call>" + call + "</tool_call>`",
                                  "I sent " + call + ", twice.", R"({"sent": [)" + call + "]}"})
    EXPECT_FALSE(judged(text).flaw) << text;
}

TEST(FinalAnswers, TalkAboutMarkupIsAnAnswer) {
  for (const char* text :
       {"Models put reasoning between <think> and </think>, and then answer.",
        "Strip `<think>a</think>` first.", "Strip ``a. <think>`b`</think>`` and `</think>`.",
        R"(It ends at "</think>" (or </think>).)", "Tags vary. <think> is one.",
        "It looks so:\n```\n<think>a</think>\n<tool_call>\n{\"name\": \"refund\"}\n</tool_call>\n```",
        R"(Qwen writes `<tool_call>{"name": "refund"}</tool_call>`.)",
        "<tool_call> is how Qwen begins a call.", R"({"name": "Ana", "arguments": []})",
        R"({"name": "refund", "done": true})", R"({"a": "Done.</think>"})", "refund(17) failed (twice)",
        " 0\n"}) {
    const Answer answer = judged(text);
    EXPECT_FALSE(answer.flaw || answer.output) << text;
  }
}

TEST(FinalAnswers, OneThatGoesOnIsNotJudged) {
  for (Answer answer : {Answer{.calls = {{.name = "refund"}}}, Answer{.paused = true}}) {
    judge_answer(answer, {});
    EXPECT_FALSE(answer.flaw);
  }
}

}  // namespace
}  // namespace perdure
