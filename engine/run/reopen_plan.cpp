#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "engine/dag/params.hpp"
#include "engine/run/graph_walk.hpp"
#include "engine/run/reopen.hpp"

namespace perdure {
namespace {

bool is_retryable_state(TaskState state) {
  return state == TaskState::kFailed || state == TaskState::kCancelled;
}

Error nothing_to_reopen(const Run& run, const ReopenRequest& request, const Task* named) {
  if (named != nullptr) {
    return {errors::kConflict,
            fmt::format("task {} of run {} is {}, and {} takes only failed and cancelled tasks; "
                        "`perdure clear {} {}` takes any",
                        named->id, run.id, name_of(named->state()), request.file ? "--only-failed" : "retry",
                        run.id, named->id)};
  }
  return {errors::kConflict,
          fmt::format("run {} has no failed or cancelled task; {}", run.id,
                      run.ending ? fmt::format("`perdure clear {}` runs it again", run.id)
                                 : fmt::format("`perdure resume {}` carries it on", run.id))};
}

std::vector<std::pair<Task*, ReopenCause>> select_tasks(Run& run, const ReopenRequest& request, Task* named) {
  const bool is_clear = request.file != nullptr;
  std::vector<Task*> chosen;
  if (named != nullptr) {
    chosen = request.upstream ? tasks_above(run, *named) : std::vector<Task*>();
    chosen.push_back(named);
  } else {
    for (Task& task : run.tasks) chosen.push_back(&task);
  }
  const auto passed_over = [](const Task* task) { return !is_retryable_state(task->state()); };
  if (!is_clear || (request.only_failed && named == nullptr)) std::erase_if(chosen, passed_over);

  std::map<TaskNumber, ReopenCause> causes;
  for (const Task* task : chosen) causes[task->number] = is_clear ? ReopenCause::kClear : ReopenCause::kRetry;
  if (request.downstream) {
    for (const Task* task : tasks_below(named != nullptr && is_clear ? std::vector{named} : chosen)) {
      causes[task->number] = is_clear ? ReopenCause::kClear : ReopenCause::kRerun;
    }
  }
  std::vector<std::pair<Task*, ReopenCause>> selected;
  for (const auto& [number, cause] : causes) {
    Task* task = &run.task(number);
    if (!(request.only_failed && named != nullptr && passed_over(task))) selected.emplace_back(task, cause);
  }
  return selected;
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
  for (const auto& reopened : plan.reopened) taken.emplace_back(reopened.first->id);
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
    if (!task.removed) defs[task.id] = task.def;
  }
  for (const Task* task : plan.removed) defs.erase(task->id);
  for (const auto& [task, cause] : plan.reopened) defs[task->id] = &file.tasks[file.task_index.at(task->id)];
  for (const std::string& id : plan.added) defs[id] = &file.tasks[file.task_index.at(id)];
  return has_cycle(defs);
}

Result<void> plan_adoption(Run& run, ReopenPlan& plan) {
  const Dag& file = *plan.request.file;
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
  plan.params = *std::move(params);
  std::erase_if(plan.reopened, [&](const auto& reopened) {
    const bool gone = !file.task_index.contains(reopened.first->id);
    if (gone && !reopened.first->removed) plan.removed.push_back(reopened.first);
    return gone;
  });
  // Dropping a task skips those that still depend on it, and could turn a failed run into a success.
  const ReopenRequest& request = plan.request;
  const bool names_absent = request.task && !file.task_index.contains(*request.task);
  if (names_absent || (!plan.removed.empty() && (request.task || request.only_failed))) {
    return Error{
        errors::kConflict,
        fmt::format("task {} is no longer in {}; retry it as it was, or clear the whole run to drop it",
                    names_absent ? *request.task : plan.removed.front()->id, file.source.path)};
  }
  plan.added = tasks_to_add(run, plan);
  for (Task& task : run.tasks) {
    if (!plan.added.empty() && !file.task_index.contains(task.id)) plan.absent.push_back(&task);
  }
  if (!mixes_into_cycle(run, plan)) return {};
  return Error{
      errors::kConflict,
      fmt::format("the file's new `depends_on` would form a cycle with tasks that keep their old one; "
                  "clear those too, or the whole run with `perdure clear {}`",
                  run.id)};
}

}  // namespace

std::vector<Task*> ReopenPlan::tasks() const {
  std::vector<Task*> all = removed;
  for (const auto& entry : reopened) all.push_back(entry.first);
  return all;
}

std::vector<Task*> ReopenPlan::journals() const {
  std::vector<Task*> all = tasks();
  all.insert(all.end(), absent.begin(), absent.end());
  return all;
}

Result<ReopenPlan> plan_reopen(Run& run, ReopenRequest request) {
  link_tasks(run);
  Task* named = nullptr;
  if (request.task) {
    PERDURE_ASSIGN(named, run.find_task(*request.task));
  } else if (request.from_step || request.upstream) {
    return Error{errors::kUsage, fmt::format("{} needs a task: perdure clear {} TASK ...",
                                             request.upstream ? "--upstream" : "--from-step", run.id)};
  }
  ReopenPlan plan{.reopened = select_tasks(run, request, named)};
  if (plan.reopened.empty()) return nothing_to_reopen(run, request, named);
  plan.request = std::move(request);
  if (plan.request.file) PERDURE_TRY(plan_adoption(run, plan));
  return plan;
}

}  // namespace perdure
