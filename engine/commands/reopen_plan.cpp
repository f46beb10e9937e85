#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "engine/base/text.hpp"
#include "engine/commands/reopen.hpp"
#include "engine/commands/undo.hpp"
#include "engine/dag/params.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/state/graph_walk.hpp"

namespace perdure {
namespace {

bool is_not_for_retry(const Task* task) {
  return task->state() != TaskState::kFailed && task->state() != TaskState::kCancelled;
}

Error nothing_to_reopen(const Run& run, const ReopenRequest& request, const Task* named) {
  if (named != nullptr) {
    return {errors::kNoMatchingTask,
            fmt::format("task {} of run {} is {}, and {} takes only failed and cancelled tasks; "
                        "`perdure clear {} {}` takes any",
                        named->id, run.id, name_of(named->state()), request.file ? "--only-failed" : "retry",
                        run.id, shell_word(named->id))};
  }
  return {errors::kNoMatchingTask,
          fmt::format("run {} has no failed or cancelled task; {}", run.id,
                      run.ending ? fmt::format("`perdure clear {}` runs it again", run.id)
                                 : fmt::format("`perdure status {}` says where it stands", run.id))};
}

using ReopenCauses = std::map<TaskNumber, ReopenCause>;

// The tasks that the request starts from.
std::vector<Task*> chosen_tasks(Run& run, const ReopenRequest& request, Task* named) {
  std::vector<Task*> chosen;
  if (named == nullptr) {
    for (Task& task : run.tasks) {
      if (!task.is_undo()) chosen.push_back(&task);
    }
  } else {
    if (request.upstream) chosen = tasks_above(run, *named);
    chosen.push_back(named);
    // A `for_each` task that is still running can have failed instances.
    if (!request.file) chosen.insert(chosen.end(), named->instances.begin(), named->instances.end());
  }
  if (!request.file || (request.only_failed && named == nullptr)) std::erase_if(chosen, is_not_for_retry);
  return chosen;
}

// Their readers run again, and so do the readers of those.
void add_readers(std::vector<Task*> read, ReopenCauses& causes) {
  std::unordered_set<const Task*> seen;
  while (!read.empty()) {
    const Task& source = *read.back();
    read.pop_back();
    if (!seen.insert(&source).second) continue;
    for (const std::vector<Task*>* readers : {&source.downstream, &source.readers}) {
      for (Task* reader : *readers) {
        if (reader->marked || std::ranges::count(reader->def->reads, source.id) == 0) continue;
        read.push_back(reader);
        if (!reader->inputs_at) continue;
        ReopenCause& cause = causes.try_emplace(reader->number, ReopenCause::kRedo).first->second;
        if (cause == ReopenCause::kRetry) cause = ReopenCause::kRedo;
      }
    }
  }
}

// Tasks that read an undone one run again. The others below it keep their results, but must not let what
// follows them overtake it.
void add_tasks_after_undone(Run& run, ReopenCauses& causes) {
  std::vector<Task*> read;
  for (auto& [number, cause] : causes) {
    Task& task = run.task(number);
    if (task.has_stale_inputs && cause == ReopenCause::kRetry) cause = ReopenCause::kRedo;
    if (task.is_voided) read.push_back(task.parent != nullptr ? task.parent : &task);
  }
  const std::vector<Task*> below = tasks_below(read);
  add_readers(std::move(read), causes);
  for (const Task* task : below) {
    if (task->marked) continue;
    if (task->state() == TaskState::kSuccess) causes.try_emplace(task->number, ReopenCause::kDeferred);
    if (task->is_excused()) causes.try_emplace(task->number, ReopenCause::kRetry);
  }
}

void add_instances(const Run& run, ReopenCauses& causes) {
  for (const auto& [number, cause] : ReopenCauses(causes)) {
    if (cause == ReopenCause::kDeferred) continue;
    for (const Task* instance : run.task(number).instances) {
      if (cause != ReopenCause::kRetry || !is_not_for_retry(instance)) causes[instance->number] = cause;
    }
  }
}

std::vector<std::pair<Task*, ReopenCause>> select_tasks(Run& run, const ReopenRequest& request, Task* named) {
  const bool is_clear = request.file != nullptr;
  const std::vector<Task*> chosen = chosen_tasks(run, request, named);
  ReopenCauses causes;
  for (const Task* task : chosen) causes[task->number] = is_clear ? ReopenCause::kClear : ReopenCause::kRetry;
  if (request.downstream) {
    for (const Task* task : tasks_below(named != nullptr && is_clear ? std::vector{named} : chosen)) {
      causes[task->number] = is_clear ? ReopenCause::kClear : ReopenCause::kRerun;
    }
  }
  add_tasks_after_undone(run, causes);
  add_instances(run, causes);
  std::vector<std::pair<Task*, ReopenCause>> selected;
  for (const auto& [number, cause] : causes) {
    Task* task = &run.task(number);
    const bool is_filtered = request.only_failed && (named != nullptr || task->parent != nullptr);
    if (!is_filtered || !is_not_for_retry(task) || cause >= ReopenCause::kRedo)
      selected.emplace_back(task, cause);
  }
  return selected;
}

// The task's definition in the file, or null. An instance has one only while its task has `for_each`.
const TaskDef* def_in(const Dag& file, const Task& task) {
  const auto found = file.task_index.find(task.def->id);
  if (found == file.task_index.end()) return nullptr;
  const TaskDef& def = file.tasks[found->second];
  return task.parent == nullptr || def.for_each ? &def : nullptr;
}

// An instance waits only for its task, so one that is cleared alone cannot take on new edges.
Result<void> check_lone_instances(const Run& run, const ReopenPlan& plan) {
  std::unordered_set<const Task*> cleared;
  for (const auto& [task, cause] : plan.reopened) cleared.insert(task);
  for (const auto& [task, cause] : plan.reopened) {
    if (task->parent == nullptr || cleared.contains(task->parent)) continue;
    const TaskDef& def = *def_in(*plan.request.file, *task);
    if (def.depends_on == task->parent->def->depends_on && def.reads == task->parent->def->reads) continue;
    return Error{errors::kConflict,
                 fmt::format("task {1} now depends on other tasks, so its instances cannot be cleared alone; "
                             "run `perdure clear {0} {1}`",
                             run.id, task->parent->id)};
  }
  return {};
}

// The file's new tasks that join the run: all when the whole run is cleared, otherwise those that the cleared
// tasks need, and with --downstream those below them.
std::vector<std::string> tasks_to_add(const Run& run, const ReopenPlan& plan) {
  const ReopenRequest& request = plan.request;
  const Dag& file = *request.file;
  const auto is_new = [&](std::string_view id) { return !run.tasks_by_id.contains(id); };
  std::unordered_map<std::string_view, std::vector<std::string_view>> new_below;
  std::vector<std::string_view> taken;
  std::unordered_set<std::string_view> added;
  const auto take = [&](std::string_view id) {
    if (is_new(id) && added.insert(id).second) taken.push_back(id);
  };
  for (const auto& reopened : plan.reopened) taken.emplace_back(reopened.first->def->id);
  for (const TaskDef& def : file.tasks) {
    if (!request.task && !request.only_failed) take(def.id);
    if (!request.downstream || !is_new(def.id)) continue;
    for (const std::string& above : def.depends_on) new_below[above].emplace_back(def.id);
  }
  while (!taken.empty()) {
    const TaskDef& def = file.tasks[file.task_index.find(taken.back())->second];
    taken.pop_back();
    std::ranges::for_each(def.depends_on, take);
    std::ranges::for_each(def.reads, take);
    std::ranges::for_each(new_below[def.id], take);
  }
  std::vector<std::string> in_order;
  for (const TaskDef& def : file.tasks) {
    if (added.contains(def.id)) in_order.push_back(def.id);
  }
  return in_order;
}

// Tasks that are not cleared keep their edges, and the two versions together could form a cycle.
bool mixes_into_cycle(const Run& run, const ReopenPlan& plan) {
  const Dag& file = *plan.request.file;
  std::unordered_map<std::string_view, const TaskDef*> defs;
  for (const Task& task : run.tasks) {
    if (!task.removed && task.parent == nullptr) defs[task.id] = task.def;
  }
  for (const Task* task : plan.removed) defs.erase(task->id);
  for (const auto& [task, cause] : plan.reopened) {
    if (task->parent == nullptr) defs[task->id] = def_in(file, *task);
  }
  for (const std::string& id : plan.added) defs[id] = &file.tasks[file.task_index.at(id)];
  return has_cycle(defs);
}

// How a task's work is spread over journals.
std::string keying_of(const TaskDef& def) {
  if (!def.for_each) return "";
  return def.for_each->key ? "key " + spelling_of(*def.for_each->key) : "content";
}

// Gaining or losing `for_each`, or changing its key, moves work to other journals, as a rename does.
std::vector<Task*> tasks_that_lose_their_work(Run& run, const ReopenPlan& plan) {
  const Dag& file = *plan.request.file;
  std::unordered_set<const Task*> rekeyed;
  for (const auto& [task, cause] : plan.reopened) {
    if (task->parent == nullptr && keying_of(*def_in(file, *task)) != keying_of(*task->def))
      rekeyed.insert(task);
  }
  std::vector<Task*> losers;
  if (plan.added.empty() && rekeyed.empty()) return losers;
  for (Task& task : run.tasks) {
    if (task.is_undo()) continue;
    if (def_in(file, task) == nullptr || rekeyed.contains(&task) || rekeyed.contains(task.parent))
      losers.push_back(&task);
  }
  return losers;
}

// They could put a task below an undone one.
Result<void> check_new_edges_after_undo(const Run& run, const ReopenPlan& plan) {
  const auto has_new_edges = [&](const auto& each) {
    return each.second == ReopenCause::kClear &&
           def_in(*plan.request.file, *each.first)->depends_on != each.first->def->depends_on;
  };
  if (plan.added.empty() && std::ranges::none_of(plan.reopened, has_new_edges)) return {};
  const std::vector<Task*> tasks = plan.tasks();
  const std::unordered_set<const Task*> taken(tasks.begin(), tasks.end());
  for (const Task& task : run.tasks) {
    if (!task.is_voided || task.removed || taken.contains(&task)) continue;
    return Error{errors::kConflict,
                 fmt::format("task {} was undone, and the file has new tasks or a new `depends_on`; "
                             "retry that task first, or clear the whole run",
                             task.id)};
  }
  return {};
}

Result<void> plan_adoption(Run& run, ReopenPlan& plan) {
  const Dag& file = *plan.request.file;
  PERDURE_ASSIGN(plan.params, params_for(run, file));
  std::erase_if(plan.reopened, [&](const auto& reopened) {
    const bool gone = def_in(file, *reopened.first) == nullptr;
    if (gone && !reopened.first->removed) plan.removed.push_back(reopened.first);
    return gone;
  });
  // Dropping a task skips those that still depend on it, and could turn a failed run into a success.
  const ReopenRequest& request = plan.request;
  const bool names_absent = request.task && def_in(file, *run.tasks_by_id.at(*request.task)) == nullptr;
  if (names_absent || (!plan.removed.empty() && (request.task || request.only_failed))) {
    return Error{
        errors::kConflict,
        fmt::format("task {} is no longer in {}; retry it as it was, or clear the whole run to drop it",
                    names_absent ? *request.task : plan.removed.front()->id, file.source.path)};
  }
  plan.added = tasks_to_add(run, plan);
  PERDURE_TRY(check_lone_instances(run, plan));
  plan.absent = tasks_that_lose_their_work(run, plan);
  if (!mixes_into_cycle(run, plan)) return {};
  return Error{
      errors::kConflict,
      fmt::format("the file's new `depends_on` would form a cycle with tasks that keep their old one; "
                  "clear those too, or the whole run with `perdure clear {}`",
                  run.id)};
}

}  // namespace

Result<JsonObject> params_for(const Run& run, const Dag& file) {
  if (file.id != run.origin.dag) {
    return Error{errors::kConflict,
                 fmt::format("run {} is of the DAG {}, but {} now holds {}; restore its `id`", run.id,
                             run.origin.dag, file.source.path, file.id)};
  }
  JsonObject given;
  for (const auto& param : run.origin.given_params) {
    if (file.params.contains(param.key())) given.insert(param);
  }
  auto params = resolve_params(file, given);
  if (!params) {
    return Error{errors::kConflict, fmt::format("the params of run {} do not fit the file as it is now: {}",
                                                run.id, params.error().message)};
  }
  return params;
}

std::vector<Task*> ReopenPlan::tasks() const {
  std::vector<Task*> all = removed;
  for (const auto& entry : reopened) all.push_back(entry.first);
  return all;
}

std::vector<Task*> ReopenPlan::journals() const {
  std::vector<Task*> all = tasks();
  all.insert(all.end(), absent.begin(), absent.end());
  // Otherwise a task is reopened with all its instances.
  if (!request.only_failed) return all;
  for (const auto& entry : reopened)
    all.insert(all.end(), entry.first->instances.begin(), entry.first->instances.end());
  return all;
}

Result<ReopenPlan> plan_reopen(Run& run, ReopenRequest request) {
  PERDURE_TRY(check_not_stopping(run));
  link_tasks(run);
  Task* named = nullptr;
  if (request.task) {
    PERDURE_ASSIGN(named, run.find_task(*request.task));
  } else if (request.from_step || request.upstream) {
    return Error{errors::kUsage, fmt::format("{} needs a task: perdure clear {} TASK ...",
                                             request.upstream ? "--upstream" : "--from-step", run.id)};
  }
  ReopenPlan plan{.reopened = select_tasks(run, request, named)};
  PERDURE_TRY(
      check_clear_of_undo(run, named != nullptr && named->is_undo() ? std::vector{named} : plan.tasks()));
  PERDURE_TRY(check_no_checks_pending(run, plan.tasks()));
  if (plan.reopened.empty()) return nothing_to_reopen(run, request, named);
  plan.request = std::move(request);
  if (!plan.request.file) return plan;
  // These keep their definitions.
  const auto is_not_cleared = [](const auto& each) { return each.second != ReopenCause::kClear; };
  std::vector<std::pair<Task*, ReopenCause>> kept;
  std::ranges::copy_if(plan.reopened, std::back_inserter(kept), is_not_cleared);
  std::erase_if(plan.reopened, is_not_cleared);
  PERDURE_TRY(plan_adoption(run, plan));
  plan.reopened.insert(plan.reopened.end(), kept.begin(), kept.end());
  PERDURE_TRY(check_new_edges_after_undo(run, plan));
  return plan;
}

}  // namespace perdure
