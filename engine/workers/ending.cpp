#include "engine/workers/ending.hpp"

#include <fmt/core.h>

#include "engine/base/json_surrogates.hpp"
#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/workers/final_answer.hpp"
#include "engine/workers/typed_output.hpp"
#include "engine/workers/work.hpp"

namespace perdure {
namespace {

Failure stopped_without_result(const Conversation& conversation) {
  const ConversationEnd& ending = *conversation.ending;
  return permanent({ending.end.rejected ? errors::kRejected : errors::kToolFailed,
                    fmt::format("{} {}, and `stop_when` ended the task there, so it has no output: {}",
                                call_label(ending.tool, conversation.agent.name),
                                ending.end.rejected ? "was rejected" : "failed",
                                abbreviate(ending.end.result->content, 500))});
}

Result<Json> read_ending(const Task& task, const Conversation& conversation, bool is_root) {
  const ConversationEnd& ending = *conversation.ending;
  const ToolResult& result = *ending.end.result;
  const std::optional<OutputSchema>& schema = conversation.agent.output_schema;
  if (ending.flaw) {
    return Error{errors::kInvalidOutput, fmt::format("after {}, the final answer of {} {}",
                                                     count_of(conversation.corrections - 1, "correction"),
                                                     conversation.agent.name, describe(*ending.flaw))};
  }
  if (is_root && !ending.tool.empty() && task.def->output != OutputFormat::kNone)
    PERDURE_TRY(check_is_text(result.content.text()));
  if (!schema || result.is_error)
    return is_root && task.def->output == OutputFormat::kJson ? read_output(task, result.content.text())
                                                              : Json(result.content.text());
  auto value = read_typed_output(
      *schema, ending.tool.empty() ? result.content.text() : mend_surrogates(result.content.text()));
  if (value) return *std::move(value);
  const std::string what =
      ending.tool.empty() ? fmt::format("after {}, the final answer of {}",
                                        count_of(schema->corrections, "correction"), conversation.agent.name)
                          : fmt::format("the result of {}, on which `stop_when` stopped,",
                                        call_label(ending.tool, conversation.agent.name));
  return Error{errors::kInvalidOutput,
               fmt::format("{} does not fit its `output_schema`: {}. It begins {}", what, value.error(),
                           to_json(Json(abbreviate(result.content, 200))))};
}

}  // namespace

std::optional<Json> value_of_ending(Decision& decision, Task& task, const Conversation& conversation) {
  const bool is_root = conversation.caller.conversation == nullptr;
  if (is_root && conversation.ending->end.result->is_error) {
    fail_attempt(decision, task, stopped_without_result(conversation));
    return std::nullopt;
  }
  Result<Json> value = read_ending(task, conversation, is_root);
  if (value) return *std::move(value);
  // To ask the model again would not change what a tool returned.
  const bool is_answer = conversation.ending->tool.empty();
  if (is_answer) withdraw_invalid_answer(decision, task, conversation.answer_step);
  fail_attempt(decision, task,
               {is_answer ? FailureClass::kModelAtFault : FailureClass::kPermanent, value.error().type,
                value.error().message});
  return std::nullopt;
}

}  // namespace perdure
