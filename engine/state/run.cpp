#include "engine/state/run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"

namespace perdure {

const TaskSnapshot& Task::snapshot_at(RunClock clock) const {
  return *std::prev(std::ranges::upper_bound(history, clock, {}, &TaskSnapshot::since));
}

bool Task::has_failed() const {
  return has_ended(state()) && state() != TaskState::kSuccess && state() != TaskState::kSkipped &&
         !is_excused();
}

bool Task::has_not_run() const {
  if (removed || marked || awaits_answer()) return false;
  if (state() == TaskState::kQueued || state() == TaskState::kCancelled) return !started_at;
  return state() == TaskState::kSkipped || state() == TaskState::kUpstreamFailed;
}

std::vector<std::uint32_t> Task::open_interrupts() const {
  std::vector<std::uint32_t> numbers;
  for (const auto& each : waits) {
    if (each.second.interrupt) numbers.push_back(*each.second.interrupt);
  }
  return numbers;
}

bool Task::has_open_interrupts() const {
  return std::ranges::any_of(waits, [](const auto& each) { return each.second.interrupt.has_value(); });
}

std::vector<std::uint32_t> Task::open_event_waits() const {
  std::vector<std::uint32_t> numbers;
  for (const auto& each : waits) {
    if (each.second.event) numbers.push_back(*each.second.event);
  }
  return numbers;
}

std::vector<std::shared_ptr<const CheckBegan>> Task::pending_checks() const {
  std::vector<std::shared_ptr<const CheckBegan>> checks;
  for (const auto& each : waits) {
    if (each.second.check) checks.push_back(each.second.check);
  }
  return checks;
}

bool Task::waits_for(WaitKind kind) const {
  return std::ranges::any_of(waits, [&](const auto& each) { return each.second.kind == kind; });
}

const Wait& Task::timer() const {
  const auto found =
      std::ranges::find_if(waits, [](const auto& each) { return each.second.kind == WaitKind::kTime; });
  PERDURE_CHECK(found != waits.end());
  return found->second;
}

RunState Run::state() const {
  if (ending) return *ending;
  if (waiting) return RunState::kWaiting;
  return running_since ? RunState::kRunning : RunState::kQueued;
}

bool Run::needs_no_place() const {
  if (origin.fork) return true;
  return origin.parent && std::ranges::count(origin.parent->ancestors, origin.dag, &Ancestor::dag) > 0;
}

bool Run::keeps_place() const {
  return waiting && is_in_progress() && !awaits_key() && !waiting->is_queued && !needs_no_place() &&
         (definitions.back().dag->max_active_runs || origin.backfill_runs > 0);
}

Result<Task*> Run::find_task(std::string_view task_id) const {
  if (const auto found = tasks_by_id.find(task_id); found != tasks_by_id.end()) return found->second;
  std::vector<std::string_view> known;
  known.reserve(tasks.size());
  for (const Task& other : tasks) known.emplace_back(other.id);
  const std::string hint = did_you_mean(task_id, known);
  return Error{errors::kNotFound,
               fmt::format("run {} has no task \"{}\"{}", id, abbreviate(task_id, Limits::kNameBytes),
                           hint.empty() ? fmt::format("; `perdure status {}` lists its tasks", id) : hint)};
}

JsonObject facts_of(const std::string& run_id, const RunCreated& origin) {
  // A fork renders as the run that it began with did.
  const bool has_source = origin.fork && !origin.fork->sources.empty();
  return {{"id", has_source ? origin.fork->sources.back() : run_id},
          {"date", origin.date},
          {"scheduled_at", format_timestamp(origin.scheduled_at)}};
}

std::vector<Task*> journals_for(Run& run, Task& task) {
  std::vector<Task*> tasks{&task};
  if (!task.is_undo()) return tasks;
  for (Task& other : run.tasks) {
    if (other.attempts > 0 && !other.is_undo()) tasks.push_back(&other);
  }
  return tasks;
}

void link_tasks(Run& run) {
  if (run.linked) return;
  run.linked = true;
  run.to_examine.clear();
  for (Task& task : run.tasks) {
    task.downstream.clear();
    task.readers.clear();
    task.upstream = {};
    task.unfinished_reads = 0;
  }
  for (Task& task : run.tasks) {
    if (!has_ended(task.state())) run.to_examine.push_back(&task);
    if (task.removed || task.parent != nullptr) continue;
    for (const std::string& id : task.def->depends_on) {
      Task& above = *run.tasks_by_id.at(id);
      above.downstream.push_back(&task);
      ++task.upstream.slot(above.state(), above.is_excused());
    }
    for (const std::string& id : task.def->reads) {
      Task& above = *run.tasks_by_id.at(id);
      if (!above.downstream.empty() && above.downstream.back() == &task) continue;
      above.readers.push_back(&task);
      if (!has_ended(above.state())) ++task.unfinished_reads;
    }
  }
}

void attach_code(Run& run, std::shared_ptr<const Dag> dag) {
  run.definitions.back().dag = std::move(dag);
  for (Task& task : run.tasks) {
    PERDURE_CHECK(!task.attempt);
    if (!task.is_undo()) task.def = &task.dag().tasks[task.dag().task_index.at(task.id)];
  }
}

const Usage& usage_of(const Task& task) { return task.steps ? task.steps->usage() : task.usage; }

Usage usage_with_children(const Task& task) {
  Usage usage = usage_of(task);
  return usage += task.children_usage;
}

Usage usage_with_children(const Run& run) {
  Usage usage;
  for (const Task& task : run.tasks) usage += usage_with_children(task);
  return usage;
}

Json output_of(const Run& run) {
  if (run.output) return *run.output;
  std::set<std::string_view> needed;
  for (const Task& task : run.tasks) {
    if (!task.removed && task.parent == nullptr)
      needed.insert(task.def->depends_on.begin(), task.def->depends_on.end());
  }
  JsonObject outputs;
  for (const Task& task : run.tasks) {
    if (task.removed || task.parent != nullptr || task.is_undo() || needed.contains(task.id)) continue;
    const std::shared_ptr<const Json>& output = task.history.back().output;
    outputs[task.id] = output ? *output : Json();
  }
  if (outputs.size() == 1) return std::move(outputs.begin()->value());
  return outputs;
}

Usage saved_by_replay(const Task& task) {
  Usage saved = task.saved;
  return task.attempt ? saved += task.attempt->replayed : saved;
}

}  // namespace perdure
