// Runs a task's checks, one try of each, and leaves the attempt suspended until the next is due.
// engine/replay/checks.hpp has the rules.

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "engine/base/text.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/workers/remedy_calls.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

struct CheckFinding {
  CheckVerdict verdict = CheckVerdict::kUnclear;
  std::string evidence;
  std::shared_ptr<const ToolResult> result;  // If the call ran.
};

// What conditions see as `reply`, less its body. Nothing if the other side did not answer.
std::optional<JsonObject> head_of_reply(const ActionDef& action, const ToolReply& reply) {
  const bool has_succeeded = reply.delivery == Delivery::kSucceeded;
  if (!action.mcp_tool.empty()) {
    if (!has_succeeded && reply.delivery != Delivery::kObjected) return std::nullopt;
    return JsonObject{{"is_error", !has_succeeded}};
  }
  if (!reply.status && !has_succeeded) return std::nullopt;
  const bool is_request = std::holds_alternative<HttpDef>(action.target);
  return JsonObject{{is_request ? "status" : "exit_code", reply.status.value_or(0)}};
}

// A condition that counts the body's items expects a list. An empty reply or a login page has a length too,
// and must not pass for one.
Result<bool> test_condition(const Expression& condition, const Scope& scope) {
  std::string source = condition.source();
  std::erase(source, ' ');
  const Json& reply = *scope.root("reply");
  if (json_member(reply, "status") == nullptr || !json_member(reply, "body")->is_string() ||
      source.find("length(reply.body)") == std::string::npos)
    return condition.test(scope);
  const JsonObject without_body{{"reply", JsonObject{{"status", *json_member(reply, "status")}}}};
  const Result<bool> holds = condition.test(WiderScope(scope, without_body));
  return holds ? holds
               : Error{errors::kExpression, "the body is no JSON list or object, so its length says nothing"};
}

Result<CheckFinding> apply_conditions(const CheckDef& check, const Scope& scope, const ToolReply& reply,
                                      bool wants_json) {
  const Result<bool> ran = test_condition(check.ran_when, scope);
  if (!ran) return in_key("ran_when", ran.error());
  const Result<bool> not_ran =
      check.not_ran_when ? test_condition(*check.not_ran_when, scope) : Result<bool>(false);
  // It may read a field that only a reply without the call has.
  if (!not_ran && !*ran) return in_key("not_ran_when", not_ran.error());
  if (!*ran) return CheckFinding{*not_ran ? CheckVerdict::kNotRan : CheckVerdict::kUnclear};
  if (not_ran && *not_ran) return Error{errors::kExpression, "ran_when and not_ran_when are both true"};
  std::string result = reply.output;
  if (check.result) {
    const Result<Json> value = check.result->evaluate(ShownScope(scope));
    if (!value) return in_key("result", value.error());
    result = wants_json ? to_json(*value) : json_to_text(*value);
  }
  return CheckFinding{
      CheckVerdict::kRan, {}, std::make_shared<const ToolResult>(ToolResult{std::move(result)})};
}

CheckFinding read_finding(const CheckDef& check, const Scope& outer, const ToolReply& reply,
                          bool wants_json) {
  constexpr std::size_t kEvidenceBytes = 2000;
  std::optional<JsonObject> head = head_of_reply(check.action, reply);
  if (!head) return {.evidence = reply.failure.message};
  std::string evidence =
      fmt::format("{} {}", std::string_view(head->begin()->key()), to_json(head->begin()->value()));
  if (!trim(reply.output).empty()) {
    evidence += ": " + abbreviate(trim(reply.output), kEvidenceBytes);
  } else if (reply.delivery != Delivery::kSucceeded) {
    evidence = reply.failure.message;
  }
  (*head)["body"] = value_in(reply.output);
  const JsonObject known{{"reply", *std::move(head)}};
  Result<CheckFinding> finding = apply_conditions(check, WiderScope(outer, known), reply, wants_json);
  if (!finding) return {.evidence = fmt::format("{} ({})", evidence, finding.error().message)};
  finding->evidence = std::move(evidence);
  return *std::move(finding);
}

// 1 s, 2 s, 4 s and so on, up to a minute.
Duration delay_after_tries(std::size_t tries) {
  constexpr std::size_t kDoublings = 6;
  const Duration delay = std::chrono::seconds(1 << std::min(tries - 1, kDoublings));
  return std::min<Duration>(delay, std::chrono::minutes(1));
}

// In the call's attempt.
std::size_t sends_that_did_not_land(const StepLog& log, const Step& call) {
  std::size_t sends = 0;
  for (const Step& step : std::views::reverse(log.steps())) {
    if (step.began.attempt != call.began.attempt || step.number < call.entry()) break;
    if (step.entry() == call.entry() && step.end.outcome == StepOutcome::kNotSent) ++sends;
  }
  return sends;
}

class CheckWorker final : public Worker {
 public:
  void start(Decision& decision, Task& task) override {
    for (const auto& check : task.pending_checks()) begin_try(decision, task, check);
    finish_if_done(decision, task);
  }

  void on_reply(Decision& decision, Task& task, StepNumber step,
                std::variant<ModelReply, ToolReply> any) override {
    const ToolReply& reply = std::get<ToolReply>(any);
    const std::shared_ptr<const CheckBegan> check = under_way_.extract(step).mapped();
    if (task.attempt->is_stopping() && reply.failure.type == errors::kWorkerLost &&
        has_time_for_checks(decision.run)) {
      decision.record(task, StepFinished{.step = step, .failure = reply.failure});
      return;
    }
    const Task& owner = decision.run.task(check->task);
    const Step& call = owner.steps->step(check->question.step);
    const CallRules rules = rules_of_call(decision.run, owner, call);
    const bool wants_json = call.began.agent.empty() && is_read_as_json(owner.def->output);
    const CheckDef* def = rules.remedies.check.get();
    take(decision, task, *check, task.steps->step(step),
         def != nullptr ? read_finding(*def, RemedyScope(decision.run, owner, call, rules), reply, wants_json)
                        : CheckFinding{.evidence = "it is no longer in the file"});
    finish_if_done(decision, task);
  }

 private:
  void begin_try(Decision& decision, Task& task, const std::shared_ptr<const CheckBegan>& check) {
    const Task& owner = decision.run.task(check->task);
    const Step& call = owner.steps->step(check->question.step);
    if (!is_in_doubt(*owner.steps, call)) return decision.record(task, CheckEnded{check->task, call.number});
    const CallRules rules = rules_of_call(decision.run, owner, call);
    if (!rules.remedies.check) return give_up_check(decision, task, *check, "");
    Result<ToolCall> request =
        RemedyScope(decision.run, owner, call, rules).plan(rules.remedies.check->action);
    CheckStep details{owner.number, call.number};
    if (request) details.request.emplace(show(*request));
    decision.record(task, StepBegan{.path = call.began.path,
                                    .agent = call.began.agent,
                                    .name = call.began.name,
                                    .attempt = task.attempts,
                                    .details = std::move(details)});
    const StepNumber step = task.steps->steps().back().number;
    if (request) {
      under_way_.emplace(step, check);
      return send_tool_call(decision, task, step, *std::move(request));
    }
    decision.record(task,
                    StepFinished{.step = step,
                                 .outcome = StepOutcome::kSucceeded,
                                 .result = check_result(CheckVerdict::kUnclear, request.error().message)});
    give_up_check(decision, task, *check, "could not be made: " + request.error().message);
  }

  static void take(Decision& decision, Task& task, const CheckBegan& check, const Step& step,
                   CheckFinding finding) {
    Task& owner = decision.run.task(check.task);
    const Step& call = owner.steps->step(check.question.step);
    const Timestamp safe = can_land_until(decision.run, owner, call);
    if (finding.verdict == CheckVerdict::kNotRan && step.began_at < safe)
      finding.verdict = CheckVerdict::kNotYet;
    decision.record(task, StepFinished{.step = step.number,
                                       .outcome = StepOutcome::kSucceeded,
                                       .result = check_result(finding.verdict, finding.evidence)});
    if (finding.verdict <= CheckVerdict::kNotRan || !is_in_doubt(*owner.steps, call))
      return end_check(decision, task, check, std::move(finding.result));
    const std::vector<const Step*> tries = latest_tries(*task.steps, check.task, call.number);
    const auto unclear = static_cast<std::size_t>(std::ranges::count(
        tries, CheckVerdict::kUnclear, [](const Step* each) { return verdict_of(*each); }));
    const bool is_unclear = finding.verdict == CheckVerdict::kUnclear;
    const std::shared_ptr<const CheckDef> def = rules_of_call(decision.run, owner, call).remedies.check;
    if (!def || !has_time_for_checks(decision.run) || (is_unclear && unclear >= def->tries)) {
      return give_up_check(
          decision, task, check,
          is_unclear
              ? fmt::format("could not tell in {}, and last got: {}",
                            unclear == 1 ? "1 try" : fmt::format("{} tries", unclear), finding.evidence)
              : fmt::format("says that it has not run, but it can still land until {}",
                            format_timestamp(safe)));
    }
    const Timestamp due = decision.now + delay_after_tries(is_unclear ? unclear : tries.size());
    task.attempt->next_check = earliest(task.attempt->next_check, is_unclear ? due : std::min(due, safe));
  }

  static void end_check(Decision& decision, Task& task, const CheckBegan& check,
                        std::shared_ptr<const ToolResult> result) {
    Task& owner = decision.run.task(check.task);
    const Step& call = owner.steps->step(check.question.step);
    decision.record(task, CheckEnded{check.task, call.number});
    if (!is_in_doubt(*owner.steps, call)) return;
    // Only its signal is a callback's result.
    if (result && call.began.wait() != nullptr && !task.is_undo())
      return decision.record(task, StepFinished{.step = call.number, .outcome = StepOutcome::kWaiting});
    const bool has_run = result != nullptr;
    settle_call(decision, owner, call, std::move(result));
    if (has_run || task.is_undo() || sends_that_did_not_land(*task.steps, call) <= Limits::kCheckedResends)
      return;
    fail_after_calls(
        task,
        {FailureClass::kTransient, errors::kToolFailed,
         fmt::format("{} was sent {} times, and its check found each time that it had not run: {}",
                     request_label(check.question), Limits::kCheckedResends + 1, check.question.reason)});
  }

  // The attempt then goes on with its own work, unless its time for that is up.
  static void finish_if_done(const Decision& decision, Task& task) {
    if (task.waits_for(WaitKind::kCheck)) return;
    const bool is_late =
        task.def->timeout && time_used(task, decision.now, decision.steady_now) >= *task.def->timeout;
    task.attempt->stop(is_late ? AttemptStop::kTimeout : AttemptStop::kInterrupt);
  }

  std::map<StepNumber, std::shared_ptr<const CheckBegan>> under_way_;
};

}  // namespace

std::unique_ptr<Worker> make_check_worker() { return std::make_unique<CheckWorker>(); }

}  // namespace perdure
