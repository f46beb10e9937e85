#include "engine/workers/final_answer.hpp"

#include <algorithm>
#include <cctype>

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

bool spells_call_as_json(std::string_view text, const std::vector<ToolOffer>& tools) {
  const auto value = parse_json(text);
  return value && is_call_as_json(*value, tools);
}

int depth_change(char c) {
  if (c == '(' || c == '[' || c == '{') return 1;
  return c == ')' || c == ']' || c == '}' ? -1 : 0;
}

// From the bracket that begins the text to the one that closes it, or "". Those in strings do not count.
std::string_view leading_brackets(std::string_view text) {
  if (text.empty() || depth_change(text.front()) != 1) return {};
  std::ptrdiff_t depth = 1;
  char quote = 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    const char c = text[at];
    if (quote != 0) {
      if (c == '\\') ++at;
      if (c == quote) quote = 0;
    } else if (c == '"' || (c == '\'' && std::isalnum(static_cast<unsigned char>(text[at - 1])) == 0)) {
      quote = c;
    } else {
      depth += depth_change(c);
      if (depth == 0) return text.substr(0, at + 1);
    }
  }
  return {};
}

// The same from the end, for JSON.
std::string_view trailing_brackets(std::string_view text) {
  if (text.empty() || depth_change(text.back()) != -1) return {};
  std::ptrdiff_t depth = 0;
  bool is_quoted = false;
  for (std::size_t at = text.size(); at-- > 0;) {
    if (text[at] == '"') {
      const std::size_t backslashes = at - (text.substr(0, at).find_last_not_of('\\') + 1);
      if (backslashes % 2 == 0) is_quoted = !is_quoted;
    } else if (!is_quoted) {
      depth += depth_change(text[at]);
      if (depth == 0) return text.substr(at);
    }
  }
  return {};
}

std::string_view without_closing_markup(std::string_view text) {
  for (;;) {
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    const std::size_t tag = text.ends_with('>') ? text.rfind('<') : std::string_view::npos;
    if (text.ends_with("```") || text.ends_with("~~~")) {
      text = text.substr(0, text.find_last_not_of("`~") + 1);
    } else if (tag != std::string_view::npos && (text[tag + 1] == '/' || text[tag + 1] == '|')) {
      text = text.substr(0, tag);
    } else {
      return text;
    }
  }
}

// Talk about the markup goes on in words. A call goes on with JSON, a further tag, or a tool's name. Inside a
// sentence it must also name a tool that is offered.
bool has_call_markup(std::string_view text, const std::vector<ToolOffer>& tools) {
  for (const std::string_view tag : kCallMarkup) {
    for (const std::size_t at : find_outside_code(text, tag)) {
      std::string_view after = text.substr(at + tag.size());
      after = after.substr(0, after.find(tag));  // So that no text is read for more than one of them.
      const std::string_view rest = trim(after);
      if (is_offered(leading_tool_name(after), tools) || spells_call_as_json(leading_brackets(rest), tools))
        return true;
      if (ends_a_sentence(text.substr(0, at)) &&
          (rest.empty() || rest.starts_with('{') || rest.starts_with('[') || rest.starts_with('<') ||
           is_offered(leading_tool_name(rest), tools)))
        return true;
    }
  }
  return false;
}

// The text ends with {"name": "refund", "arguments": ...}, or is wholly refund(order=17).
bool is_bare_call(std::string_view text, const std::vector<ToolOffer>& tools) {
  if (spells_call_as_json(trailing_brackets(without_closing_markup(text)), tools)) return true;
  text = trim(without_code_fence(text));
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::string_view name = leading_tool_name(text);
  const std::string_view arguments = text.substr(name.size());
  return is_offered(name, tools) && arguments.starts_with('(') && leading_brackets(arguments) == arguments;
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
