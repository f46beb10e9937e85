// A wait for a person to answer a question.

#include <fmt/format.h>

#include "engine/commands/interrupt_rules.hpp"
#include "engine/commands/wait_ends.hpp"
#include "engine/replay/undoing.hpp"

namespace perdure {
namespace {

Result<void> check_answers_or_rejects(const std::string& id, Resolution resolution) {
  if (resolution == Resolution::kAnswered || resolution == Resolution::kRejected) return {};
  return Error{
      errors::kConflict,
      fmt::format("interrupt {0} is a question; answer it with `perdure answer {0} --value JSON`, or "
                  "decline with `perdure reject {0}`",
                  id)};
}

Result<StepFinished> answer_or_refusal(const Run& run, const Task& task, const InterruptRaised& request,
                                       InterruptAnswer& answer) {
  const InterruptClosed& closing = answer.closing;
  if (closing.resolution == Resolution::kRejected) {
    const std::string why = "a person declined to answer" + (closing.note.empty() ? "" : ": " + closing.note);
    return end_without_value(run, task.steps->step(request.step), "rejected",
                             permanent({errors::kRejected, why}));
  }
  const std::vector<std::string> faults =
      Schema::compile_what_is_known(*request.schema).check(*closing.value);
  if (faults.empty()) return end_with_value(request.step, *closing.value);
  return Error{
      errors::kUsage,
      fmt::format("the answer does not fit the question's schema: {}. Nothing was recorded, so answer again",
                  fmt::join(faults, "; "))};
}

void on_question_closed(Decision& decision, Task& task, const Interrupt& interrupt) {
  if (task.is_undo()) mark_if_undone_by_hand(decision, task.steps->step(interrupt.request.step));
  go_on_after_wait(decision, task, task.steps->step(interrupt.request.step));
}

void on_question_expired(Decision& decision, Task& task, const Interrupt& interrupt) {
  const std::string note =
      "nobody answered within " + format_duration(*interrupt.request.expires_at - interrupt.raised_at);
  decision.record(task, end_without_value(decision.run, task.steps->step(interrupt.request.step), "timeout",
                                          permanent({errors::kInterruptTimeout, note})));
  decision.record(task, InterruptClosed{interrupt.number, Resolution::kExpired, note});
  on_question_closed(decision, task, interrupt);
}

}  // namespace

const InterruptRules kQuestionRules{check_answers_or_rejects, answer_or_refusal, on_question_closed,
                                    on_question_expired};

}  // namespace perdure
