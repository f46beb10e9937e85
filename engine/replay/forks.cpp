#include "engine/replay/forks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/call_order.hpp"
#include "engine/replay/recording.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/state/decision.hpp"

namespace perdure {
namespace {

std::shared_ptr<const ToolResult> result_of_text(std::string text) {
  return std::make_shared<const ToolResult>(ToolResult{std::move(text)});
}

// The outermost run, for a message. A child knows the id of its parent only.
std::string run_to_fork(const Run& run) {
  if (!run.origin.parent) return run.id;
  return run.origin.parent->ancestors.size() == 1 ? run.origin.parent->run_id : "RUN";
}

// How `--live` names a task to that run.
std::string live_name(const Run& run, const Task& task) {
  if (!run.origin.parent) return task.def->id;
  const std::string& above = run.origin.parent->task_id;
  return fmt::format("{}{}/{}", run.origin.parent->ancestors.size() == 1 ? "" : "TASK/",
                     above.substr(0, above.find('[')), task.def->id);
}

// A plain task that only reads keeps no result but its output. This is one that gives that output again.
std::shared_ptr<const ToolResult> result_from_output(const Task& source, OutputFormat wanted) {
  const std::shared_ptr<const Json>& output = ending_as_taken(source).output;
  const OutputFormat kept = source.def->output;
  if (ending_as_taken(source).state != TaskState::kSuccess || source.marked) return nullptr;
  if (wanted == OutputFormat::kNone) return result_of_text({});
  if (!output || (kept != wanted && (kept != OutputFormat::kText || wanted == OutputFormat::kFile)))
    return nullptr;
  if (is_read_as_json(kept)) return result_of_text(to_json(*output));
  const std::string text = json_to_text(*output);
  return result_of_text(text.ends_with('\n') ? text + '\n' : text);
}

// Whether a plain task's call came to nothing, and the task ended with that.
bool ended_its_task(const Task& source, const Step& call) {
  return !call.superseded &&
         (call.end.outcome == StepOutcome::kFailed || call.end.outcome == StepOutcome::kNotSent) &&
         !source.marked && !source.awaits_answer() &&
         (source.state() == TaskState::kSkipped || (source.state() == TaskState::kFailed && source.failure));
}

// Of the steps that a task's process took.
Usage usage_within(const StepLog& log) {
  Usage usage;
  for (const auto& current : steps_as_taken(log)) {
    const Step& step = log.step(current.second);
    usage += step.began.stand_in ? step.began.stand_in->usage : step.end.usage;
  }
  return usage;
}

class ForkAdmitter {
 public:
  ForkAdmitter(Decision& decision, Task& task, StepRequest& request)
      : decision_(decision),
        task_(task),
        log_(*task.steps),
        fork_(*decision.run.origin.fork),
        recording_(*task.attempt->recording),
        request_(request),
        asked_(request.step) {}

  std::optional<Admission> admit() {
    const StepKind kind = asked_.kind();
    if (kind == StepKind::kAgent || kind == StepKind::kGuardrail) return std::nullopt;
    if (kind == StepKind::kCompaction) return request_.only_replays ? copy_result() : std::nullopt;
    recording_.show(request_);
    if (kind == StepKind::kTool && !request_.destination) return std::nullopt;  // Its worker refuses it.
    if (kind != StepKind::kModel) {
      arguments_ = arguments_asked(log_, asked_);
      destination_ = destination_of(decision_.run, task_, asked_, arguments_);
    }
    if (recording_.is_offline()) {
      if (const auto copied = copy_result()) return copied;
      return leave_unanswered();
    }
    return kind == StepKind::kTool ? admit_call() : copy_result();
  }

 private:
  template <class Kind>
  const Kind* waits_for() const {
    return asked_.wait() != nullptr ? asked_.wait()->as<Kind>() : nullptr;
  }
  bool is_plain_task() const { return asked_.agent.empty(); }
  const CallWork* plain_call() const {
    return is_plain_task() ? std::get_if<CallWork>(&task_.def->work) : nullptr;
  }
  bool may_be_live() const { return plain_call() != nullptr && !asked_.acts(); }

  bool only_reads() const {
    if (asked_.acts()) return false;
    if (plain_call() == nullptr) return true;
    const auto* http = std::get_if<HttpDef>(&plain_call()->target);
    return http != nullptr && (http->method == "GET" || http->method == "HEAD");
  }

  std::optional<Admission> admit_call() {
    const bool is_child = waits_for<ChildWait>() != nullptr;
    const bool is_live = may_be_live() && std::ranges::count(fork_.live, task_.def->id) > 0;
    if (const auto copied = is_child || is_live ? std::nullopt : copy_result()) return copied;
    if (const Json* result = is_live ? nullptr : pretend_result()) return pretend(json_to_text(*result));
    if (const auto* sleep = waits_for<SleepWait>()) {
      const Timestamp until = sleep->until.value_or(decision_.now + sleep->length);
      return pretend(to_json(JsonObject{{"slept_until", format_timestamp(until)}}));
    }
    const bool lacks_approval = request_.needs_approval && !is_approved(log_, asked_.path);
    if (is_child || is_live || (only_reads() && !lacks_approval)) {
      asked_.as<ToolStep>()->key.clear();
      return std::nullopt;
    }
    if (const auto failed = is_plain_task() ? copy_failure() : std::nullopt) return failed;
    return stop();
  }

  bool is_equal(const RecordedStep& recorded) const {
    if (recorded.step == nullptr) return false;
    const StepBegan& began = recorded.step->began;
    if (began.kind() == StepKind::kModel) return true;
    const RecordedTask& source = *recorded.source;
    return (began.kind() == StepKind::kDiscovery || began.fingerprint == asked_.fingerprint) &&
           destination_of(*source.run, *source.task, began, arguments_) == destination_;
  }

  std::optional<Admission> copy_result() {
    StepFinished end;
    const RecordedStep* found = recording_.find(log_, request_, [&](const RecordedStep& recorded) {
      if (!is_equal(recorded)) return false;
      // A process may have caught the effect's failure, and gone another way (external_failures.hpp).
      const bool is_caught =
          !has_result(*recorded.step) && asked_.external && asked_.acts() && recorded.step->end.result;
      if (!has_result(*recorded.step) && !is_caught) return false;
      // The source may not have kept what this task now wants for its output.
      if (plain_call() != nullptr && recorded.source->task->def->output == OutputFormat::kNone &&
          task_.def->output != OutputFormat::kNone)
        return false;
      end = recorded.step->end;
      if (is_caught) end.outcome = StepOutcome::kErrored;
      if (is_plain_task() && !end.result)
        end.result = result_from_output(*recorded.source->task, task_.def->output);
      return end.answer || end.result;
    });
    if (found == nullptr) return std::nullopt;
    StandIn copy = copy_of(*found->source, *found->step);
    if (is_plain_task()) copy.usage = usage_within(*found->source->steps);
    Usage& saved = task_.attempt->replayed;
    saved += copy.usage;
    if (asked_.kind() == StepKind::kTool && !is_plain_task()) ++saved.tool_calls;
    if (auto* model = asked_.as<ModelStep>()) {
      model->fallback = found->step->began.as<ModelStep>()->fallback;
      model->history = found->step->began.as<ModelStep>()->history;
    }
    if (end.result) take_files(*found->source->run, end.result->content);
    return Admission{Admit::kReplay, record(std::move(copy), std::move(end))};
  }

  // So that they outlast a purge of the source.
  void take_files(const Run& source, const MessageContent& result) {
    if (source.files.empty()) return;
    std::vector<FileRef> files = result.files();
    const auto output = parse_json(result.text());
    if (const std::optional<FileRef> named = output ? file_in(*output) : std::nullopt)
      files.push_back(*named);
    for (const FileRef& file : files) {
      if (source.files.contains(file.sha256) && !decision_.run.files.contains(file.sha256))
        decision_.record(task_, FileStored{file.sha256, file.size});
    }
  }

  // The tasks below may depend on a failure or a skip as much as on a result.
  std::optional<Admission> copy_failure() {
    const RecordedStep* found = recording_.find(log_, request_, [&](const RecordedStep& recorded) {
      return is_equal(recorded) && ended_its_task(*recorded.source->task, *recorded.step);
    });
    if (found == nullptr) return std::nullopt;
    record(copy_of(*found->source, *found->step), found->step->end);
    const Task& source = *found->source->task;
    if (source.state() == TaskState::kSkipped) {
      task_.attempt->skip_reason = source.reason;
    } else {
      fail_after_calls(task_, permanent({source.failure->type, source.failure->message}));
    }
    return Admission{Admit::kStopping};
  }

  const Json* pretend_result() const {
    const Json* result = fork_.pretend.if_contains(is_plain_task() ? task_.id : asked_.tool_id().text());
    return result != nullptr ? result : fork_.pretend.if_contains(asked_.name);
  }

  Admission pretend(std::string text) {
    if (asked_.wait() != nullptr && !parse_json(text)) text = to_json(Json(text));  // A wait gives a value.
    return {Admit::kReplay, record({StandInKind::kPretended}, {.outcome = StepOutcome::kSucceeded,
                                                               .result = result_of_text(std::move(text))})};
  }

  Admission stop() {
    const std::string name = is_plain_task() ? asked_.name : asked_.tool_id().text();
    std::string_view why = "a fork makes no effect";
    if (asked_.only_waits()) why = "a fork takes no signal and asks nobody";
    if (only_reads()) why = "it needs an approval, and a fork asks nobody";
    if (may_be_live()) why = "it may act";
    const Failure failure = permanent(
        {errors::kForkStopped,
         fmt::format(
             "{}{} has no recorded result for {}, and {}. To go on, run `perdure fork {} --pretend {}`{}",
             is_plain_task() ? "task " : "", call_label(asked_.name, asked_.agent),
             abbreviate(to_json(arguments_), 500), why, run_to_fork(decision_.run),
             shell_word(name + "=RESULT"),
             may_be_live() ? fmt::format(", or `--live {}` if it acts only through steps",
                                         shell_word(live_name(decision_.run, task_)))
                           : "")});
    record({StandInKind::kStopped}, {.outcome = StepOutcome::kNotSent, .failure = failure});
    fail_after_calls(task_, failure);
    return {Admit::kStopping};
  }

  // The source may have got on with other steps while this one waited, so the attempt does not stop yet.
  Admission leave_unanswered() {
    Attempt& attempt = *task_.attempt;
    if (!attempt.failure) attempt.failure = permanent({errors::kForkStopped, "the recording ends here"});
    CallOrder order(attempt.effects);
    if (asked_.is_models_call()) order.update(asked_.path, Obstacle::State::kBlocked);
    order.block_callers(asked_.path);
    return {Admit::kAwaitPerson};
  }

  StepNumber record(StandIn stand_in, StepFinished end) {
    StepBegan step = asked_;
    step.attempt = task_.attempts;
    step.stand_in = std::move(stand_in);
    if (auto* call = step.as<ToolStep>())
      *call =
          ToolStep{.server = call->server, .edited = call->edited, .given = call->given, .wait = call->wait};
    decision_.record(task_, std::move(step));
    const StepNumber number = log_.steps().back().number;
    decision_.record(task_, StepFinished{number, end.outcome, std::move(end.answer), std::move(end.result),
                                         std::move(end.failure)});
    return number;
  }

  Decision& decision_;
  Task& task_;
  const StepLog& log_;
  const ForkOrigin& fork_;
  Recording& recording_;
  const StepRequest& request_;
  StepBegan& asked_;
  Json arguments_;
  Json destination_;
};

}  // namespace

std::optional<Admission> admit_in_fork(Decision& decision, Task& task, StepRequest& request) {
  return ForkAdmitter(decision, task, request).admit();
}

void copy_approval(Decision& decision, Task& task, const StepRequest& request,
                   const std::function<std::string(const ToolResult&)>& destination_with) {
  const StepLog& log = *task.steps;
  const StepBegan& call = request.step;
  Recording& recording = *task.attempt->recording;
  if (call.kind() == StepKind::kAgent || !request.destination) return;
  if (call.kind() == StepKind::kTool) recording.show(request);
  const Step* begun = log.current(call.path, call.kind());
  if (log.current(call.path, StepKind::kApproval) != nullptr ||
      (begun != nullptr && begun->replays() && begun->began.fingerprint == call.fingerprint))
    return;
  const RecordedStep* found = recording.find(log, request, [](const RecordedStep&) { return true; });
  if (found == nullptr || found->approval == nullptr) return;
  StepFinished end = found->approval->end;
  if (end.outcome == StepOutcome::kSucceeded) {
    if (end.result && !destination_with) return;
    if (end.result) end.destination = destination_with(*end.result);
    // A read would run on the strength of it, so it must cover just this call.
    const std::string& approved = found->approval->began.as<ApprovalStep>()->destination;
    if (end.result ? end.destination != found->approval->end.destination : request.destination() != approved)
      return;
  }
  StepBegan copy = found->approval->began;
  copy.path = call.path;
  copy.agent = call.agent;
  copy.attempt = task.attempts;
  copy.external = call.external;
  copy.stand_in = copy_of(*found->source, *found->approval);
  auto& approval = std::get<ApprovalStep>(copy.details);
  approval.origin.reset();
  if (const auto* tool = call.as<ToolStep>()) approval.given = tool->given;
  decision.record(task, std::move(copy));
  end.step = log.steps().back().number;
  decision.record(task, std::move(end));
}

bool passes_unasked(const Run& run, Task& task, const StepBegan& guardrail, std::string_view reason) {
  if (run.origin.fork->pretend.contains(guardrail.name)) return true;
  fail_after_calls(
      task,
      permanent({errors::kForkStopped,
                 fmt::format("guardrail {} holds the {} for an approval ({}), and a fork asks nobody. To go "
                             "on, run `perdure fork {} --pretend {}`",
                             call_label(guardrail.name, guardrail.agent), name_of(*guardrail.stage()), reason,
                             run_to_fork(run), shell_word(guardrail.name + "=approved"))}));
  return false;
}

}  // namespace perdure
