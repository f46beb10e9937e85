#include "scheduler/views/status.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/commands/answers.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/state/wait_text.hpp"
#include "scheduler/runtime/concurrency_rows.hpp"
#include "scheduler/runtime/run_summary.hpp"
#include "scheduler/views/json_values.hpp"
#include "scheduler/views/undo.hpp"
#include "scheduler/views/waits.hpp"

namespace perdure {
namespace {

bool is_shown(const Task& task, const StatusScope& scope) {
  return scope.covers(task) && (scope.instances || task.parent == nullptr || scope.task == task.id);
}

bool is_shown(const Run& run, const Interrupt& interrupt, const StatusScope& scope) {
  return scope.interrupts && !interrupt.closing && scope.covers(run.task(interrupt.task));
}

// Takes the value's size as text, roughly, from `budget`. It looks no further once that is spent.
bool fits_in(std::ptrdiff_t& budget, const Json& value) {
  constexpr std::ptrdiff_t kBytesOfAnyValue = 16;
  budget -= kBytesOfAnyValue + (value.is_string() ? std::ssize(value.get_string()) : 0);
  if (const JsonArray* items = value.if_array())
    return std::ranges::all_of(*items, [&](const Json& item) { return fits_in(budget, item); });
  if (const JsonObject* members = value.if_object())
    return std::ranges::all_of(*members, [&](const auto& member) { return fits_in(budget, member.value()); });
  return budget > 0;
}

Usage saved_by(const Task& task, const Progression& progression) {
  return progression.here != nullptr ? progression.here->saved_by(task) : task.saved;
}

std::string awaited_tasks(const Run& run, const Task& task) {
  constexpr std::size_t kShown = 3;
  std::set<std::string_view> awaited;
  for (const auto* edges : {&task.def->depends_on, &task.def->reads}) {
    for (const std::string& id : *edges) {
      if (!has_ended(run.tasks_by_id.at(id)->state())) awaited.insert(id);
    }
  }
  if (awaited.size() <= kShown) return fmt::format("{}", fmt::join(awaited, ", "));
  return fmt::format("{} and {} more", fmt::join(awaited.begin(), std::next(awaited.begin(), kShown), ", "),
                     awaited.size() - kShown);
}

// Why the task is not running, or did not.
std::string reason_for(const Run& run, const Task& task, const Progression& progression) {
  const TaskState state = task.state();
  if (has_ended(state)) return task.reason;
  if (state == TaskState::kPending && task.parent != nullptr) return "waits for " + task.parent->id;
  if (state == TaskState::kPending) {
    if (const std::string awaited = awaited_tasks(run, task); !awaited.empty()) return "waits for " + awaited;
  }
  if (state == TaskState::kWaiting) return describe_waits(run, task);
  if (task.is_group() && run.waiting) return "its instances wait";
  if (run.awaits_key() && !run.held) return "its run waits for its concurrency key";
  if (run.held) return "its run is held";
  if (!progression.is_active() && run.origin.driver == Driver::kLibrary)
    return "waits for its program to resume it";
  if (!progression.is_active())
    return fmt::format("no process is driving the run; `perdure resume {}` does", run.id);
  if (task.waits_for(WaitKind::kCheck)) return describe_checks(task);
  if (state == TaskState::kUpForRetry) {
    if (task.failure && task.failure->type == errors::kBudgetSpent)
      return "waits for its budget until " + format_timestamp(*task.timer().deadline);
    return (task.suspension ? "polls again at " : "retries at ") + format_timestamp(*task.timer().deadline);
  }
  if (progression.here != nullptr) return progression.here->reason_for(task);
  if (state != TaskState::kQueued) return "";
  if (std::string limit = progression.elsewhere->limits.why_waiting(run, task); !limit.empty()) return limit;
  const std::string& owner = progression.elsewhere->name;
  return owner.empty() ? "waits for a daemon to take its run on" : "waits for its turn in " + owner;
}

JsonObject instance_counts(const Task& group) {
  std::map<TaskState, std::size_t> counts;
  for (const Task* instance : group.listed) ++counts[instance->state()];
  JsonObject view;
  for (const auto& [state, count] : counts) view[name_of(state)] = count;
  return view;
}

std::string_view work_kind(const TaskDef& task) {
  if (std::holds_alternative<AgentWork>(task.work)) return "agent";
  if (std::holds_alternative<UndoWork>(task.work)) return "undo";
  if (const auto* waits = std::get_if<WaitWork>(&task.work))
    return names("sleep", "wait_for", "ask", "dag")[waits->wait.what.index()];
  const auto* call = std::get_if<CallWork>(&task.work);
  if (call == nullptr) return "value";
  return std::holds_alternative<HttpDef>(call->target) ? "http" : "command";
}

JsonObject task_view(const Run& run, const Task& task, const Progression& progression, bool with_output) {
  const std::shared_ptr<const Json>& output = task.history.back().output;
  JsonObject view{{"id", task.id},
                  {"kind", work_kind(*task.def)},
                  {"state", name_of(task.state())},
                  {"attempts", task.attempts},
                  {"output", output && with_output ? *output : Json()},
                  {"error", json_of_failure(task.failure)},
                  {"usage", json_of_usage(usage_with_children(task))},
                  {"saved", json_of_usage(saved_by(task, progression))},
                  {"reason", json_or_null(reason_for(run, task, progression))},
                  {"started_at", json_of_time(task.started_at)},
                  {"ended_at", json_of_time(task.ended_at)}};
  add_waits(view, run, task);
  if (task.session) view["session"] = task.session->key;
  if (task.is_group()) view["instance_counts"] = instance_counts(task);
  if (task.parent != nullptr) {
    view["parent"] = task.parent->id;
    view["item"] = task.item;
  } else {
    view["depends_on"] = JsonArray(task.def->depends_on.begin(), task.def->depends_on.end());
    if (!task.def->description.empty()) view["description"] = task.def->description;
  }
  return view;
}

// Each `for_each` task is followed by its instances: those in its list, then those that once were.
JsonArray task_views(const Run& run, const Progression& progression, const StatusScope& scope) {
  JsonArray views;
  const auto show = [&](const Task& task) {
    if (is_shown(task, scope)) views.emplace_back(task_view(run, task, progression, scope.outputs));
  };
  for (const Task& task : run.tasks) {
    if (task.parent != nullptr || task.is_undo()) continue;
    show(task);
    for (const Task* instance : task.listed) show(*instance);
    for (const Task* instance : task.instances) {
      if (!instance->is_listed) show(*instance);
    }
  }
  if (run.undo_task != nullptr && (run.undo || scope.task == run.undo_task->id)) show(*run.undo_task);
  return views;
}

std::string reason_for(const Run& run, const Progression& progression) {
  if (run.held) return "it " + held_reason(run);
  if (run.stop && !run.ending) return stop_reason(*run.stop) + ", and waits for its running tasks to stop";
  if (run.awaits_key()) {
    const std::vector<std::string>& holders = progression.key_holders;
    return fmt::format("waits for the concurrency key {}{}",
                       to_json(Json(abbreviate(run.origin.concurrency_key, 100))),
                       holders.empty() ? "" : fmt::format(", held by run {}", fmt::join(holders, ", ")));
  }
  if (run.waiting) {
    const bool is_stalled = run.is_in_progress() && !progression.is_active();
    return describe_waits(run) +
           (is_stalled ? fmt::format(
                             "; no process is keeping its time, so start a daemon or run `perdure resume {}`",
                             run.id)
                       : "");
  }
  if (progression.here != nullptr) return progression.here->reason();
  if (progression.elsewhere == nullptr) return "";
  std::string limit = progression.elsewhere->limits.why_waiting(run);
  if (!limit.empty() || !progression.elsewhere->name.empty()) return limit;
  return "waits for a daemon that has room for it under its --capacity";
}

std::optional<Failure> failure_of(const Run& run) {
  if (run.stop_cause() != StopCause::kTimedOut) return run.output_failure;
  return permanent(
      {errors::kTimeout, fmt::format("the run took longer than its DAG's `timeout`; `perdure retry {}` "
                                     "gives it that time again",
                                     run.id)});
}

void add_approvals(JsonObject& view, const Interrupt& interrupt) {
  view["approvals_needed"] = interrupt.request.approvals;
  if (interrupt.edit) view["original_arguments"] = interrupt.request.arguments;
  JsonArray& approvals = view["approvals"].emplace_array();
  for (const GivenApproval& given : interrupt.approvals) {
    approvals.emplace_back(JsonObject{{"caller", given.approver},
                                      {"by", json_or_null(given.by)},
                                      {"note", json_or_null(given.note)},
                                      {"at", format_timestamp(given.at)}});
  }
}

}  // namespace

bool is_quick_to_show(const Run& run, const StatusScope& scope) {
  constexpr std::ptrdiff_t kBytesOfRow = 512;
  std::ptrdiff_t budget = Limits::kMiB;
  if (scope.task && !run.tasks_by_id.contains(*scope.task)) return false;
  for (const Task& task : run.tasks) {
    if (!is_shown(task, scope)) continue;
    const std::shared_ptr<const Json>& output = task.history.back().output;
    budget -= kBytesOfRow;
    if (!fits_in(budget, task.item) || (output && scope.outputs && !fits_in(budget, *output))) return false;
  }
  for (const Interrupt& interrupt : run.interrupts) {
    if (!is_shown(run, interrupt, scope)) continue;
    budget -= kBytesOfRow;
    if (!fits_in(budget, interrupt.request.arguments)) return false;
  }
  if (run.undo) budget -= kBytesOfRow * std::ssize(run.undo->effects);
  if (run.output && scope.outputs && !fits_in(budget, *run.output)) return false;
  return fits_in(budget, run.definitions.back().params) && budget > 0;
}

JsonObject status_view(const Run& run, const StatusScope& scope, const Progression& progression) {
  JsonObject view{{"run_id", run.id},
                  {"dag", run.origin.dag},
                  {"driver", name_of(run.origin.driver)},
                  {"state", name_of(run.state())},
                  {"active", progression.is_active()},
                  {"held", run.held.has_value()},
                  {"reason", json_or_null(reason_for(run, progression))},
                  {"date", run.origin.date},
                  {"scheduled_at", format_timestamp(run.origin.scheduled_at)},
                  {"params", run.definitions.back().params},
                  {"created_by", json_or_null(run.created_by)},
                  {"created_at", format_timestamp(run.created_at)},
                  {"started_at", json_of_time(run.started_at)},
                  {"ended_at", json_of_time(run.ended_at)},
                  {"purged_at", nullptr}};
  // Not "error", which marks a refusal.
  if (const auto failure = failure_of(run)) view["failure"] = json_of_failure(failure);
  if (run.output && scope.outputs) view["output"] = *run.output;
  if (run.undo) view["undo"] = undo_view(run);
  if (const auto& parent = run.origin.parent)
    view["parent"] = JsonObject{{"run_id", parent->run_id}, {"task", parent->task_id}};
  if (const auto& fork = run.origin.fork)
    view["fork"] = JsonObject{{"of", fork->sources.empty() ? Json() : Json(fork->sources.front())}};
  if (!run.origin.concurrency_key.empty()) {
    view["concurrency"] =
        JsonObject{{"key", run.origin.concurrency_key},
                   {"limit", concurrency_limit_of(run)},
                   {"granted", run.has_key},
                   {"holders", JsonArray(progression.key_holders.begin(), progression.key_holders.end())}};
  }
  Usage used;
  Usage saved;
  for (const Task& task : run.tasks) {
    used += usage_with_children(task);
    saved += saved_by(task, progression);
  }
  view["usage"] = json_of_usage(used);
  view["saved"] = json_of_usage(saved);
  view["tasks"] = task_views(run, progression, scope);
  JsonArray& interrupts = view["interrupts"].emplace_array();
  for (const Interrupt& interrupt : run.interrupts) {
    if (is_shown(run, interrupt, scope)) interrupts.emplace_back(interrupt_view(run, interrupt));
  }
  return view;
}

JsonObject purged_status_view(const RunSummary& summary) {
  JsonObject view = summary_view(summary, false);
  view.erase("open_interrupts");
  view["driver"] = name_of(driver_of(summary));
  for (const char* gone : {"reason", "params", "created_by", "usage", "saved"}) view[gone] = nullptr;
  for (const char* empty : {"tasks", "interrupts"}) view[empty] = JsonArray();
  return view;
}

std::string held_reason(const Run& run) {
  return fmt::format(
      "is held: it was restored from a backup of {}, and may have gone further since. Find out what "
      "it did, then run `perdure resume {}`",
      format_timestamp(run.held->backed_up_at), run.id);
}

JsonObject interrupt_view(const Run& run, const Interrupt& interrupt) {
  const InterruptRaised& request = interrupt.request;
  JsonObject view{{"id", interrupt_id(run.id, interrupt.number)},
                  {"kind", name_of(request.kind)},
                  {"run_id", run.id},
                  {"dag", run.origin.dag},
                  {"task", run.task(interrupt.task).id},
                  {"step", request.step},
                  {"agent", json_or_null(request.agent)},
                  {"tool", request.stage ? Json() : Json(request.tool)},
                  {"arguments", interrupt.edit ? *interrupt.edit : request.arguments},
                  {"reason", request.reason},
                  {"created_at", format_timestamp(interrupt.raised_at)}};
  if (!request.server.empty()) view["server"] = request.server;
  if (request.stage) {
    view["guardrail"] =
        JsonObject{{"name", request.tool}, {"stage", name_of(*request.stage)}, {"reason", request.reason}};
  }
  if (const Task& task = run.task(interrupt.task); task.parent != nullptr) view["item"] = task.item;
  if (request.expires_at) view["expires_at"] = format_timestamp(*request.expires_at);
  if (const auto& approvers = approvers_of(run, interrupt); !approvers.empty()) {
    view["approvers"] = JsonArray(approvers.begin(), approvers.end());
  }
  if (request.schema) {
    view["question"] = request.reason;
    view["schema"] = *request.schema;
  }
  if (request.approvals > 1) add_approvals(view, interrupt);
  if (const std::optional<EarlierCall>& earlier = request.earlier_call) {
    view["earlier_call"] =
        JsonObject{{"run_id", earlier->run_id.empty() ? run.id : earlier->run_id},
                   {"task", earlier->run_id.empty() ? run.task(interrupt.task).id : earlier->task_id},
                   {"step", earlier->step},
                   {"tool", earlier->tool},
                   {"arguments", earlier->arguments},
                   {"result", earlier->result ? Json(*earlier->result) : Json()}};
  }
  if (const std::optional<InterruptClosed>& closing = interrupt.closing) {
    view["answer"] = JsonObject{{"resolution", name_of(closing->resolution)},
                                {"caller", json_or_null(interrupt.closed_by)},
                                {"by", json_or_null(closing->by)},
                                {"note", json_or_null(closing->note)},
                                {"at", format_timestamp(interrupt.closed_at)}};
    if (closing->arguments) view["answer"].get_object()["arguments"] = *closing->arguments;
    if (closing->value) view["answer"].get_object()["value"] = *closing->value;
  }
  return view;
}

JsonObject summary_view(const RunSummary& summary, bool active) {
  const auto details = parse_json(summary.details);
  const auto detail = [&](std::string_view key) {
    return details ? json_or_null(json_text(*details, key)) : Json();
  };
  JsonObject view{{"run_id", summary.id},
                  {"dag", summary.dag},
                  {"state", name_of(summary.state)},
                  {"active", active},
                  {"held", is_held(summary)},
                  {"date", detail("date")},
                  {"scheduled_at", detail("scheduled_at")},
                  {"created_at", format_timestamp(summary.created_at)},
                  {"started_at", detail("started_at")},
                  {"ended_at", detail("ended_at")},
                  {"purged_at", detail("purged_at")},
                  {"open_interrupts", summary.open_interrupts}};
  if (summary.state == RunState::kWaiting && has_work(summary)) view["in_progress"] = true;
  if (details && json_member(*details, "fork") != nullptr) view["fork"] = JsonObject{{"of", detail("fork")}};
  if (const Json driver = detail("driver"); !driver.is_null()) view["driver"] = driver;
  if (const Json parent = detail("parent"); !parent.is_null())
    view["parent"] = JsonObject{{"run_id", parent}};
  return view;
}

}  // namespace perdure
