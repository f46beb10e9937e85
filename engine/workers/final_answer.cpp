#include "engine/workers/final_answer.hpp"

#include <algorithm>

#include "engine/base/json_surrogates.hpp"
#include "engine/base/names.hpp"
#include "engine/base/text.hpp"
#include "engine/workers/reasoning.hpp"
#include "engine/workers/typed_output.hpp"

namespace perdure {
namespace {

// How models begin a call, which their server should have taken out of the text.
constexpr auto kCallMarkup =
    names("<tool_call>", "<tool_calls>", "<function_call>", "<function_calls>",
          "<function=", "<invoke name=\"", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>",
          "<|tool_calls_section_begin|>", "<｜tool▁calls▁begin｜>", "<|channel|>commentary to=functions.");

bool is_offered(std::string_view name, const std::vector<ToolOffer>& tools) {
  return std::ranges::find(tools, name, &ToolOffer::name) != tools.end();
}

std::string_view leading_tool_name(std::string_view text) {
  return text.substr(
      0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"));
}

// Talk about the markup goes on in words. A call goes on with JSON, a further tag, or a tool's name.
bool has_call_markup(std::string_view text, const std::vector<ToolOffer>& tools) {
  return std::ranges::any_of(kCallMarkup, [&](std::string_view tag) {
    return std::ranges::any_of(find_markup(text, tag), [&](std::size_t at) {
      const std::string_view rest = trim(text.substr(at + tag.size()));
      return rest.empty() || rest.starts_with('{') || rest.starts_with('[') || rest.starts_with('<') ||
             is_offered(leading_tool_name(rest), tools);
    });
  });
}

bool is_call_as_json(const Json& value, const std::vector<ToolOffer>& tools) {
  if (const JsonArray* list = value.if_array())
    return !list->empty() && is_call_as_json(list->front(), tools);
  for (const std::string_view wrapper : {"tool_calls", "function"}) {
    if (const Json* inner = json_member(value, wrapper); inner != nullptr && is_call_as_json(*inner, tools))
      return true;
  }
  return is_offered(json_text(value, "name"), tools) &&
         (json_member(value, "arguments") != nullptr || json_member(value, "parameters") != nullptr);
}

// The whole text is {"name": "refund", "arguments": ...}, or refund(order=17).
bool is_bare_call(std::string_view text, const std::vector<ToolOffer>& tools) {
  text = trim(without_code_fence(text));
  if (const auto value = parse_json(text)) return is_call_as_json(*value, tools);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::string_view name = leading_tool_name(text);
  return is_offered(name, tools) && text.substr(name.size()).starts_with('(') &&
         text.find(')') == text.size() - 1;
}

}  // namespace

void judge_answer(Answer& answer, const Transcript& asked) {
  if (!answer.calls.empty() || answer.paused) return;
  std::string output = without_reasoning(answer.text);
  if (asked.output_schema != nullptr) output = mend_surrogates(std::move(output));
  if (trim(output).empty()) {
    answer.flaw = AnswerFlaw::kEmpty;
  } else if (!asked.tools.empty() &&
             (has_call_markup(output, asked.tools) || is_bare_call(output, asked.tools))) {
    answer.flaw = AnswerFlaw::kCallAsText;
  }
  if (output != answer.text) answer.output = std::move(output);
}

std::string correction_for(AnswerFlaw flaw) {
  return flaw == AnswerFlaw::kEmpty ? "That answer was empty. Go on with the task, or give your final answer."
                                    : "That answer has a tool call written as text, so no tool ran. Make it "
                                      "as a real tool call, or give "
                                      "your final answer without it.";
}

std::string_view describe(AnswerFlaw flaw) {
  return flaw == AnswerFlaw::kEmpty ? "is empty, or only reasoning. Have its instructions ask for an answer; "
                                      "if a task needs none after its "
                                      "calls, give it `output: none`"
                                    : "is a tool call written as text, which did not run. Check that the "
                                      "model's server reads its tool "
                                      "calls: vLLM needs --tool-call-parser, and llama.cpp --jinja";
}

}  // namespace perdure
