#pragma once

// The stored name of every record and of each of its fields. Stored names never change. A field that is zero
// or empty is left out, so in a new field that value must mean "as before". Names of enums are always
// written.

#include <string_view>
#include <type_traits>

#include "engine/records/records.hpp"

namespace perdure {

// fields(value, visit) calls visit(name, member) for each member, with the value const or not.
template <class T>
struct Stored;

#define PERDURE_STORED(Type, type_name, ...)                                                 \
  template <>                                                                                \
  struct Stored<Type> {                                                                      \
    static constexpr std::string_view kType = type_name;                                     \
    static void fields([[maybe_unused]] auto& r, [[maybe_unused]] auto&& f) { __VA_ARGS__; } \
  }

// clang-format off
PERDURE_STORED(Usage, "", f("model_calls", r.model_calls), f("input_tokens", r.input_tokens),
               f("output_tokens", r.output_tokens), f("cached_tokens", r.cached_tokens),
               f("cache_write_tokens", r.cache_write_tokens), f("tool_calls", r.tool_calls), f("cost", r.cost));
PERDURE_STORED(Failure, "", f("class", r.cause), f("type", r.type), f("message", r.message),
               f("retry_after", r.retry_after));
PERDURE_STORED(Piece, "", f("kind", r.kind), f("text", r.text));
PERDURE_STORED(NamedPieces, "", f("name", r.name), f("value", r.value));
PERDURE_STORED(ProcessTarget, "process", f("argv", r.argv), f("env", r.env), f("stdin", r.input),
               f("script", r.is_script));
PERDURE_STORED(HttpTarget, "http", f("method", r.method), f("url", r.url), f("headers", r.headers),
               f("body", r.body), f("success_status", r.success_status));
PERDURE_STORED(CodeTarget, "code", f("name", r.name), f("input", r.input), f("guarded_agent", r.guarded_agent));
PERDURE_STORED(RequestedCall, "", f("id", r.id), f("name", r.name), f("arguments", r.arguments));
PERDURE_STORED(Answer, "", f("text", r.text), f("calls", r.calls), f("echo", r.provider_state), f("paused", r.paused),
               f("output", r.output), f("flaw", r.flaw));
PERDURE_STORED(ToolResult, "", f("content", r.content), f("is_error", r.is_error));
PERDURE_STORED(EarlierCall, "", f("step", r.step), f("tool", r.tool), f("arguments", r.arguments),
               f("result", r.result), f("run_id", r.run_id), f("task_id", r.task_id));
PERDURE_STORED(CallOrigin, "", f("run_id", r.run_id), f("task", r.task), f("task_id", r.task_id), f("step", r.step));
PERDURE_STORED(ListedItem, "", f("key", r.key), f("item", r.item));
PERDURE_STORED(SleepWait, "sleep", f("length", r.length), f("until", r.until));
PERDURE_STORED(SignalWait, "signal", f("name", r.name), f("key", r.key));
PERDURE_STORED(QuestionWait, "question", f("text", r.text), f("schema", r.schema));
PERDURE_STORED(ChildWait, "child", f("dag", r.dag), f("params", r.params), f("undoes", r.undoes));
PERDURE_STORED(WaitTarget, "", f("for", r.what), f("timeout", r.timeout), f("on_failure", r.on_failure),
               f("callback", r.is_callback));
PERDURE_STORED(Ancestor, "", f("dag", r.dag), f("params", r.params), f("concurrency_key", r.concurrency_key));
PERDURE_STORED(ParentJoined, "parent_joined", f("wait", r.wait), f("generation", r.generation),
               f("renewals", r.renewals), f("wait_deadline", r.wait_deadline), f("run_deadline", r.run_deadline),
               f("undoes", r.undoes));
PERDURE_STORED(ParentLink, "", f("run_id", r.run_id), f("task_id", r.task_id), f("ancestors", r.ancestors),
               f("joined", r.joined));
PERDURE_STORED(GivenRemedies, "", f("check", r.check), f("undo", r.undo), f("undo_check", r.undo_check),
               f("undo_approval", r.undo_needs_approval), f("keep", r.is_kept), f("folder", r.folder),
               f("timeout", r.timeout));
PERDURE_STORED(ForkOrigin, "", f("sources", r.sources), f("from_step", r.from_step), f("task", r.task),
               f("pretend", r.pretend), f("live", r.live));
PERDURE_STORED(StandIn, "", f("kind", r.kind), f("run_id", r.run_id), f("step", r.step), f("usage", r.usage));
PERDURE_STORED(ToldMessage, "", f("number", r.number), f("sender", r.sender), f("text", r.text));
PERDURE_STORED(FileRef, "", f("sha256", r.sha256), f("size", r.size), f("type", r.type), f("name", r.name));
PERDURE_STORED(DagSource, "", f("path", r.path), f("document", r.document));

PERDURE_STORED(RunCreated, "run_created", f("dag", r.dag), f("driver", r.driver), f("nonce", r.nonce),
               f("date", r.date), f("scheduled_at", r.scheduled_at), f("given_params", r.given_params),
               f("backfill_runs", r.backfill_runs), f("parent", r.parent), f("concurrency_key", r.concurrency_key),
               f("fork", r.fork));
PERDURE_STORED(KeyGranted, "key_granted");
PERDURE_STORED(DefinitionAdopted, "definition_adopted", f("source", r.dag), f("params", r.params),
               f("env", r.env), f("strict", r.strict));
PERDURE_STORED(TaskAdded, "task_added", f("id", r.id));
PERDURE_STORED(TaskRemoved, "task_removed");
PERDURE_STORED(TaskQueued, "task_queued");
PERDURE_STORED(TaskExpanded, "task_expanded", f("items", r.items));
PERDURE_STORED(AttemptStarted, "attempt_started", f("task_id", r.task_id));
PERDURE_STORED(AttemptSuspended, "attempt_suspended", f("time_used", r.time_used), f("usage", r.usage),
               f("crashes", r.crashes), f("progress", r.progress), f("next_poll", r.next_poll),
               f("failure", r.failure), f("for_approval", r.waits), f("checks", r.checks));
PERDURE_STORED(StepsReplayed, "steps_replayed", f("usage", r.usage));
PERDURE_STORED(TaskHeld, "task_held", f("usage", r.usage));
PERDURE_STORED(RetryScheduled, "retry_scheduled", f("failure", r.failure), f("due", r.due),
               f("usage", r.usage));
PERDURE_STORED(TaskEnded, "task_ended", f("state", r.state), f("output", r.output), f("failure", r.failure),
               f("reason", r.reason), f("usage", r.usage), f("marked", r.marked));
PERDURE_STORED(TaskReopened, "task_reopened", f("cause", r.cause), f("acted", r.acted),
               f("backfill_runs", r.backfill_runs), f("unasked", r.unasked));
PERDURE_STORED(InterruptRaised, "interrupt_raised", f("kind", r.kind), f("step", r.step), f("agent", r.agent),
               f("tool", r.tool), f("arguments", r.arguments), f("reason", r.reason),
               f("earlier_call", r.earlier_call), f("expires_at", r.expires_at), f("stage", r.stage),
               f("server", r.server), f("schema", r.schema), f("approvers", r.approvers),
               f("approvals", r.approvals));
PERDURE_STORED(ApprovalGiven, "approval_given", f("interrupt", r.interrupt), f("note", r.note), f("by", r.by),
               f("arguments", r.arguments));
PERDURE_STORED(InterruptClosed, "interrupt_closed", f("interrupt", r.interrupt), f("resolution", r.resolution),
               f("note", r.note), f("by", r.by), f("arguments", r.arguments), f("value", r.value));
PERDURE_STORED(InterruptExpired, "interrupt_expired", f("interrupt", r.interrupt));
PERDURE_STORED(WaitBegan, "wait_began", f("step", r.step), f("target", r.target), f("deadline", r.deadline),
               f("since", r.since), f("child", r.child), f("in_doubt", r.is_in_doubt), f("forks", r.forks));
PERDURE_STORED(WaitChanged, "wait_changed", f("wait", r.wait), f("phase", r.phase), f("reason", r.reason));
PERDURE_STORED(WaitEnded, "wait_ended", f("wait", r.wait), f("cause", r.cause), f("signal_id", r.signal_id));
PERDURE_STORED(ChildUsage, "child_usage", f("child", r.child), f("usage", r.usage));
PERDURE_STORED(ParentLeft, "parent_left", f("wait", r.wait), f("checks", r.has_time_for_checks));
PERDURE_STORED(CheckBegan, "check_began", f("task", r.task), f("question", r.question), f("timeout", r.timeout));
PERDURE_STORED(CheckEnded, "check_ended", f("task", r.task), f("step", r.step));
PERDURE_STORED(UndoRequested, "undo_requested", f("cause", r.cause), f("task", r.task));
PERDURE_STORED(UndoBegan, "undo_began", f("ending", r.ending), f("failure", r.output_failure));
PERDURE_STORED(UndoNoted, "undo_noted", f("entry", r.entry), f("tool", r.tool), f("mark", r.mark));
PERDURE_STORED(TaskVoided, "task_voided", f("stale", r.has_stale_inputs));
PERDURE_STORED(SessionRequested, "session_requested", f("key", r.key), f("steps", r.steps));
PERDURE_STORED(SessionGranted, "session_granted", f("number", r.number));
PERDURE_STORED(TaskTold, "task_told", f("text", r.text));
PERDURE_STORED(FileStored, "file_stored", f("sha256", r.sha256), f("size", r.size));
PERDURE_STORED(RunWaiting, "run_waiting", f("in_progress", r.is_in_progress), f("queued", r.is_queued));
PERDURE_STORED(RunStopped, "run_stopped", f("cause", r.cause));
PERDURE_STORED(RunEnded, "run_ended", f("state", r.state), f("output", r.output), f("failure", r.failure),
               f("repeat", r.is_repeat));
PERDURE_STORED(RunHeld, "run_held", f("backed_up_at", r.backed_up_at));
PERDURE_STORED(RunReleased, "run_released");
PERDURE_STORED(RunPurged, "run_purged", f("cause", r.cause), f("state", r.state));

PERDURE_STORED(InputsRendered, "inputs_rendered", f("generation", r.generation), f("prompt", r.prompt),
               f("target", r.target));
PERDURE_STORED(StepFinished, "step_finished", f("step", r.step), f("outcome", r.outcome), f("answer", r.answer),
               f("result", r.result), f("failure", r.failure), f("usage", r.usage),
               f("destination", r.destination), f("own_failure", r.own_failure));
PERDURE_STORED(StepsSuperseded, "steps_superseded", f("steps", r.steps), f("cause", r.cause),
               f("parts", r.parts), f("attempt", r.attempt));
PERDURE_STORED(RepeatPermits, "effects_retired", f("entries", r.entries), f("lapsed", r.revoked));
PERDURE_STORED(EffectMarked, "effect_marked", f("entry", r.entry), f("mark", r.mark), f("result", r.result));

PERDURE_STORED(Logged, "logged", f("step", r.step), f("text", r.text));
// clang-format on

// Every kind of step is stored with an effect, though only a tool's can be other than this.
enum class OnlyRead : std::uint8_t { kRead };
constexpr auto names_of(OnlyRead) { return names("read"); }

// The fields of a step's details stand beside its own, and in one order for all kinds.
template <>
struct Stored<StepBegan> {
  static constexpr std::string_view kType = "step_began";

  template <class Began>
  static void fields(Began& r, auto&& f) {
    StepKind kind = r.kind();
    f("path", r.path), f("kind", kind), f("agent", r.agent), f("name", r.name);
    f("fingerprint", r.fingerprint), f("attempt", r.attempt), f("stand_in", r.stand_in);
    if constexpr (!std::is_const_v<Began>) r.details = blank_details(kind);
    OnlyRead read = OnlyRead::kRead;
    if (kind != StepKind::kTool) f("effect", read);

    // clang-format off
    if (auto* model = r.template as<ModelStep>()) {
      f("endpoint", model->fallback), f("hosted", r.external), f("given", model->prompt),
      f("summarizes", model->summarizes), f("told", model->told), f("history", model->history);
    } else if (auto* tool = r.template as<ToolStep>()) {
      f("effect", tool->effect), f("endpoint", tool->endpoint), f("continues", tool->continues),
      f("reused", tool->reused), f("arguments", tool->edited), f("key", tool->key), f("origin", tool->origin),
      f("server", tool->server), f("hosted", r.external), f("given", tool->given), f("withheld", tool->withheld),
      f("wait", tool->wait), f("remedies", tool->remedies);
    } else if (auto* inner = r.template as<AgentStep>()) {
      f("arguments", inner->edited), f("hosted", r.external), f("given", inner->given);
    } else if (auto* approval = r.template as<ApprovalStep>()) {
      f("endpoint", approval->destination), f("arguments", approval->shown), f("key", approval->key),
      f("origin", approval->origin), f("stage", approval->stage), f("server", approval->server),
      f("hosted", r.external), f("given", approval->given), f("parameters", approval->parameters);
    } else if (auto* guardrail = r.template as<GuardrailStep>()) {
      f("stage", guardrail->stage);
    } else if (auto* check = r.template as<CheckStep>()) {
      f("of_task", check->task), f("of_step", check->step), f("given", check->request);
    } else if (auto* attachment = r.template as<AttachmentStep>()) {
      f("given", attachment->source);
    }
    // clang-format on
  }
};

#undef PERDURE_STORED

}  // namespace perdure
