#include "engine/workers/guardrails.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/forks.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/work.hpp"

namespace perdure {
namespace {

std::string unevaluated(std::string_view why) {
  return verdict_text({GuardAction::kRequireApproval, fmt::format("it could not be evaluated: {}", why)});
}

StepFinished end_with_verdict(StepNumber step, const std::string& verdict) {
  return {.step = step,
          .outcome = StepOutcome::kSucceeded,
          .result = verdict.empty() ? nullptr : std::make_shared<const ToolResult>(ToolResult{verdict})};
}

// JSON's escapes would hide from a pattern what the reader of the value gets to see.
bool found_within(const Regex& pattern, const Json& value) {
  if (value.is_string()) return pattern.found_in(value.get_string());
  if (value.is_array())
    return std::ranges::any_of(value.get_array(),
                               [&](const Json& item) { return found_within(pattern, item); });
  return value.is_object() && std::ranges::any_of(value.get_object(), [&](const auto& member) {
           return pattern.found_in(member.key()) || found_within(pattern, member.value());
         });
}

// Whatever is not plainly a block asks.
GuardVerdict read_verdict(const ToolResult& result) {
  const Json verdict = arguments_of({.arguments = result.content.text()});
  return {from_name<GuardAction>(json_text(verdict, "action")).value_or(GuardAction::kRequireApproval),
          std::string(json_text(verdict, "reason"))};
}

class GuardrailCheck {
 public:
  GuardrailCheck(Decision& decision, Task& task, const GuardedText& subject)
      : decision_(decision), task_(task), log_(*task.steps), subject_(subject) {}

  Guarded run(StepNumber& judging) {
    StepPath path = subject_.turn.call(subject_.calls);
    for (const GuardrailDef& guardrail : subject_.agent.guardrails) {
      if (guardrail.stage != subject_.stage) continue;
      path = path.next();
      if (const Guarded guarded = judge(guardrail, path, judging); guarded != Guarded::kPassed)
        return guarded;
    }
    withdraw_removed_guardrails(decision_, task_, path.next());
    if (questions_.empty()) return Guarded::kPassed;
    for (const StepRequest& question : questions_) {
      if (!decision_.run.stop) request_approval(decision_, task_, question);
    }
    return Guarded::kPending;
  }

 private:
  Guarded judge(const GuardrailDef& guardrail, const StepPath& path, StepNumber& judging) {
    const bool is_code = std::holds_alternative<CodeDef>(guardrail.test);
    // A pattern or a function reads the whole text. A condition may not, and asks if it cannot be evaluated.
    if (const auto variable = masked_variable_in(subject_.text);
        variable && !std::holds_alternative<Expression>(guardrail.test)) {
      const std::string what = fmt::format("the {} that guardrail {} must judge", name_of(subject_.stage),
                                           call_label(guardrail.name, subject_.agent.name));
      fail_attempt(decision_, task_, permanent(masked_secret_error(what, *variable)));
      return Guarded::kBlocked;
    }
    const std::string verdict = is_code ? "" : evaluate(guardrail);
    // A rule that reads params can change its mind about the same text, so its verdict is part of the
    // request.
    StepRequest request{
        .step = {.path = path,
                 .agent = subject_.agent.name,
                 .name = guardrail.name,
                 .fingerprint = fingerprint_of_guardrail(JsonArray{guardrail.name, verdict}, subject_.text),
                 .details = GuardrailStep{subject_.stage}},
        .destination = [] { return std::string(); }};
    review_approval(decision_, task_, request);
    if (is_being_asked(decision_.run, task_, path)) {
      questions_.push_back(std::move(request));
      return Guarded::kPassed;
    }
    StepRequest begun = request;
    const Admission admission = begin_steps(decision_, task_, {task_.attempts}, {&begun, 1}).front();
    if (admission.step == kNoStep) return Guarded::kPending;
    if (admission.verdict == Admit::kGo && is_code) {
      judging = admission.step;
      send_tool_call(decision_, task_, judging,
                     {.target = CodeTarget{guardrail.name, std::string(subject_.text), subject_.agent.name}});
      return Guarded::kJudging;
    }
    finish_step(decision_, task_, {task_.attempts}, end_with_verdict(admission.step, verdict));
    return act_on(log_.step(admission.step), std::move(request));
  }

  std::string evaluate(const GuardrailDef& guardrail) const {
    Result<bool> applies = false;
    if (const auto* pattern = std::get_if<Regex>(&guardrail.test)) {
      if (pattern->found_in(subject_.text)) {
        applies = true;
      } else if (const auto value = parse_json(subject_.text)) {
        applies = found_within(*pattern, *value);
      }
    } else {
      JsonObject names{{"input", subject_.input}};
      if (subject_.output != nullptr) names["output"] = *subject_.output;
      const TaskScope scope = TaskScope::of_inputs(decision_.run, task_);
      applies = std::get<Expression>(guardrail.test).test(WiderScope(scope, names));
    }
    if (!applies) return unevaluated(applies.error().message);
    return *applies ? verdict_text({guardrail.action, guardrail.reason}) : "";
  }

  Guarded act_on(const Step& step, StepRequest request) {
    if (!step.end.result) return Guarded::kPassed;
    GuardVerdict verdict = read_verdict(*step.end.result);
    if (verdict.action == GuardAction::kBlock) {
      block(step, verdict.reason);
      return Guarded::kBlocked;
    }
    if (const Step* rejection = rejection_of(log_, step.began.path)) {
      fail_attempt(decision_, task_, guardrail_rejected(decision_.run, task_, rejection->number));
      return Guarded::kBlocked;
    }
    if (is_approved(log_, step.began.path)) return Guarded::kPassed;
    if (decision_.run.origin.fork)
      return passes_unasked(decision_.run, task_, step.began, verdict.reason) ? Guarded::kPassed
                                                                              : Guarded::kBlocked;
    request.needs_approval = std::move(verdict.reason);
    request.held_text.emplace(JsonObject{{name_of(subject_.stage), subject_.text}});
    questions_.push_back(std::move(request));
    return Guarded::kPassed;
  }

  void block(const Step& step, std::string_view reason) {
    const bool is_output = subject_.stage == GuardStage::kOutput;
    Failure failure{
        is_output ? FailureClass::kModelAtFault : FailureClass::kPermanent, errors::kGuardrailBlocked,
        fmt::format("guardrail {} blocked the {}: {}", call_label(step.began.name, step.began.agent),
                    name_of(subject_.stage), reason)};
    if (is_output) withdraw_blocked_answer(decision_, task_, step.asked_by);
    fail_attempt(decision_, task_, std::move(failure));
  }

  Decision& decision_;
  Task& task_;
  const StepLog& log_;
  const GuardedText& subject_;
  std::vector<StepRequest> questions_;
};

}  // namespace

std::string verdict_text(const GuardVerdict& verdict) {
  return to_json(JsonObject{{"action", name_of(verdict.action)}, {"reason", verdict.reason}});
}

Guarded check_guardrails(Decision& decision, Task& task, const GuardedText& subject, StepNumber& judging) {
  return GuardrailCheck(decision, task, subject).run(judging);
}

bool finish_guardrail(Decision& decision, Task& task, StepNumber step, const ToolReply& reply) {
  const bool has_verdict = reply.delivery == Delivery::kSucceeded;
  const bool cut_off = !has_verdict && task.attempt->is_stopping();
  finish_step(decision, task, {task.attempts},
              cut_off
                  ? StepFinished{.step = step, .outcome = StepOutcome::kFailed, .failure = reply.failure}
                  : end_with_verdict(step, has_verdict ? reply.output : unevaluated(reply.failure.message)));
  return !cut_off;
}

Failure guardrail_rejected(const Run& run, const Task& task, StepNumber approval) {
  const Step& step = task.steps->step(approval);
  const Json rejection = arguments_of({.arguments = step.end.result->content.text()});
  const std::string_view note = json_text(rejection, "note");
  std::string message =
      fmt::format("the {} that guardrail {} held was rejected{}{}", name_of(*step.began.stage()),
                  call_label(step.began.name, step.began.agent), note.empty() ? "" : ": ", note);
  if (run.origin.driver == Driver::kDag) {
    message += fmt::format(". A retry keeps that decision; `perdure clear {} {} --from-step {}` withdraws it",
                           run.id, shell_word(task.id), step.asked_by == kNoStep ? approval : step.asked_by);
  }
  return permanent({errors::kRejected, std::move(message)});
}

}  // namespace perdure
