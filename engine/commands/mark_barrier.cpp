#include "engine/commands/mark_barrier.hpp"

#include <algorithm>

#include "engine/state/graph_walk.hpp"

namespace perdure {
namespace {

// A task that failed for want of an answer goes on when it gets one.
bool is_unfinished(const Task* task) {
  return !has_ended(task->state()) || task->awaits_answer() ||
         (task->has_failed() && std::ranges::any_of(task->instances, is_unfinished));
}

}  // namespace

bool MarkBarrier::blocks(const Task& task) {
  return std::ranges::any_of(task.def->depends_on, [&](const std::string& id) {
    Task& above = *run_.tasks_by_id.at(id);
    const Task* awaited = above.marked ? unfinished_above(above) : nullptr;
    if (awaited != nullptr) run_.behind_marks[awaited->number].insert(task.number);
    return awaited != nullptr;
  });
}

bool MarkBarrier::release() {
  std::erase_if(run_.behind_marks, [&](const auto& blocked) {
    if (is_unfinished(&run_.task(blocked.first))) return false;
    for (const TaskNumber task : blocked.second) run_.to_examine.push_back(&run_.task(task));
    return true;
  });
  awaited_.clear();
  return !run_.to_examine.empty();
}

const Task* MarkBarrier::unfinished_above(Task& marked) {
  const auto [known, is_new] = awaited_.try_emplace(marked.number, nullptr);
  if (is_new) {
    const std::vector<Task*> above = tasks_above(run_, marked);
    // The last is likely to end last, which spares a walk for each of the others.
    const auto found = std::find_if(above.rbegin(), above.rend(), is_unfinished);
    if (found != above.rend()) known->second = *found;
  }
  return known->second;
}

}  // namespace perdure
