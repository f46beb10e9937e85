#include "scheduler/library/run_result.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "engine/replay/call_rules.hpp"
#include "engine/replay/limits.hpp"
#include "scheduler/library/run_items.hpp"

namespace perdure {
namespace {

v1::Pending::Kind pending_kind(InterruptKind kind) {
  if (kind == InterruptKind::kOutcomeUnknown) return v1::Pending::Kind::kOutcomeUnknown;
  if (kind == InterruptKind::kQuestion) return v1::Pending::Kind::kChoice;
  return kind == InterruptKind::kGuardrail ? v1::Pending::Kind::kGuardrail : v1::Pending::Kind::kApproval;
}

Resolution resolution_of(v1::Decision::Kind kind) {
  switch (kind) {
    case v1::Decision::Kind::kApprove: return Resolution::kApproved;
    case v1::Decision::Kind::kRan: return Resolution::kRan;
    case v1::Decision::Kind::kNotRan: return Resolution::kNotRan;
    case v1::Decision::Kind::kChoose: return Resolution::kAnswered;
    case v1::Decision::Kind::kReject: break;
  }
  return Resolution::kRejected;
}

// Those of the agent's task, and then of its undo.
std::vector<std::uint32_t> open_interrupts_of(const Run& run) {
  std::vector<std::uint32_t> open;
  for (const Task& task : run.tasks) std::ranges::copy(task.open_interrupts(), std::back_inserter(open));
  return open;
}

v1::UndoProgress progress_of(const Run& run) {
  v1::UndoProgress progress{.is_done = run.undo->has_begun && run.undo_task->state() == TaskState::kSuccess};
  for (const auto& [address, noted] : run.undo->effects) {
    if (noted.mark == EffectMark::kUndone) progress.undone.push_back(noted.tool);
    if (noted.mark == EffectMark::kKept) progress.kept.push_back(noted.tool);
  }
  return progress;
}

// Without a failure, a person cancelled the run, undid it or marked its task.
v1::Error error_of_run(const Run& run, const Task& task) {
  if (task.failure && task.state() == TaskState::kFailed) return {task.failure->type, task.failure->message};
  if (run.undo) return {"CancelledError", fmt::format("run {} was cancelled to be undone", run.id)};
  return {"CancelledError", fmt::format("run {} was {} by a person", run.id, name_of(task.state()))};
}

Result<std::uint32_t> question_meant(const Run& run, const std::string& id) {
  if (!id.empty()) {
    const auto parts = parse_interrupt_id(id);
    if (!parts || parts->first != run.id) return no_such_interrupt(id);
    return parts->second;
  }
  const std::vector<std::uint32_t> open = open_interrupts_of(run);
  if (open.size() == 1) return *open.begin();
  if (open.size() > 1) {
    return Error{errors::kUsage,
                 fmt::format("run {} has {} questions pending, so the decision needs an id, as in "
                             "Decision::approve().on(id): {}",
                             run.id, open.size(), open_questions_of(run))};
  }
  // The refusal of a second answer says who gave the first.
  if (!run.interrupts.empty()) return run.interrupts.back().number;
  return Error{errors::kConflict,
               fmt::format("run {} has no question pending; let it go on without a decision", run.id)};
}

}  // namespace

Result<v1::RunResult> result_of_run(const RunHistory& history) {
  const Run& run = *history.run;
  if (!run.is_suspended_or_ended()) {
    return Error{
        errors::kConflict,
        fmt::format("run {} has neither paused nor ended; unless it is running, let it go on without "
                    "a decision",
                    run.id)};
  }
  const Task& task = history.task();
  const Usage& usage = usage_of(task);
  v1::RunResult result{.run_id = run.id,
                       .items = items_of(history),
                       .usage = {usage.model_calls, usage.tool_calls, usage.input_tokens, usage.output_tokens,
                                 amount_of(usage.cost)}};
  if (run.undo) result.undo = progress_of(run);
  if (!run.ending) {
    result.status = v1::Status::kAwaitingApproval;
    result.pending = pending_of(run);
  } else if (task.state() == TaskState::kSuccess && (!run.undo || run.ending == RunState::kSuccess)) {
    const std::shared_ptr<const Json>& output = task.history.back().output;
    result.status = v1::Status::kCompleted;
    result.output = output && !output->is_null() ? json_to_text(*output) : "";
  } else {
    result.error = error_of_run(run, task);
  }
  return result;
}

std::vector<v1::Pending> pending_of(const Run& run) {
  std::vector<v1::Pending> pending;
  for (const std::uint32_t number : open_interrupts_of(run)) {
    const InterruptRaised& request = run.interrupts[number - 1].request;
    pending.push_back({.kind = pending_kind(request.kind),
                       .id = interrupt_id(run.id, number),
                       .agent = request.agent,
                       .name = request.tool,
                       .reason = request.reason,
                       .arguments = to_json(request.arguments)});
    const Task& asker = run.task(run.interrupts[number - 1].task);
    const Step& step = asker.steps->step(request.step);
    const StepBegan& held = (asker.is_undo() ? undone_call(run, step.began) : step).began;
    if (const RequestedCall* call = outer_call(*run.tasks.front().steps, held.path))
      pending.back().call_id = call->id;
    if (asker.is_undo()) {
      pending.back().is_of_undo = true;
      pending.back().agent = held.agent;
      pending.back().arguments = to_json(run.tasks.front().steps->arguments_of(undone_call(run, step.began)));
    }
    if (request.schema) {
      for (const Json& word : json_member(*request.schema, "enum")->get_array())
        pending.back().choices.push_back(json_to_text(word));
    }
    if (request.stage)
      pending.back().stage = *request.stage == GuardStage::kInput ? v1::Stage::kInput : v1::Stage::kOutput;
  }
  return pending;
}

std::string open_questions_of(const Run& run) {
  std::string listed;
  for (const std::uint32_t number : open_interrupts_of(run)) {
    listed += fmt::format("{}{} for {}", listed.empty() ? "" : ", ", interrupt_id(run.id, number),
                          request_label(run.interrupts[number - 1].request));
  }
  return listed;
}

Result<InterruptAnswer> answer_for(const Run& run, const v1::Decision& decision) {
  PERDURE_ASSIGN(const std::uint32_t number, question_meant(run, decision.id));
  InterruptAnswer answer{{number, resolution_of(decision.kind), decision.note, decision.by}, decision.output};
  if (decision.output && decision.kind != v1::Decision::Kind::kRan)
    return Error{errors::kUsage,
                 "a decision's `output` is what a call returned, so it goes with Decision::ran"};
  if (decision.kind == v1::Decision::Kind::kChoose) answer.closing.value.emplace(decision.choice);
  if (!decision.arguments) return answer;
  if (decision.kind != v1::Decision::Kind::kApprove)
    return Error{errors::kUsage, "a decision's `arguments` go with Decision::approve"};
  auto arguments = parse_json(*decision.arguments);
  if (!arguments)
    return Error{errors::kUsage, "the decision's `arguments` are not JSON: " + arguments.error().message};
  answer.closing.arguments.emplace(*std::move(arguments));
  return answer;
}

}  // namespace perdure
