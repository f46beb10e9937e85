#include "engine/state/graph_walk.hpp"

#include <algorithm>
#include <unordered_set>

namespace perdure {
namespace {

template <class ForEachNeighbour>
std::vector<Task*> reachable_from(std::vector<Task*> frontier, ForEachNeighbour for_each_neighbour) {
  std::unordered_set<Task*> seen;
  while (!frontier.empty()) {
    const Task* task = frontier.back();
    frontier.pop_back();
    for_each_neighbour(*task, [&](Task* next) {
      if (seen.insert(next).second) frontier.push_back(next);
    });
  }
  std::vector<Task*> reached(seen.begin(), seen.end());
  std::ranges::sort(reached, {}, &Task::number);
  return reached;
}

}  // namespace

std::vector<Task*> tasks_below(const std::vector<Task*>& tasks) {
  return reachable_from(tasks, [](const Task& task, auto visit) {
    std::ranges::for_each((task.parent != nullptr ? *task.parent : task).downstream, visit);
  });
}

std::vector<Task*> tasks_above(const Run& run, Task& task) {
  return reachable_from({&task}, [&](const Task& below, auto visit) {
    for (const std::string& id : below.def->depends_on) visit(run.tasks_by_id.at(id));
  });
}

bool has_cycle(const std::unordered_map<std::string_view, const TaskDef*>& defs) {
  std::unordered_map<std::string_view, std::size_t> waits_for;
  std::unordered_map<std::string_view, std::vector<std::string_view>> below;
  std::vector<std::string_view> free;
  for (const auto& [id, def] : defs) {
    for (const auto* edges : {&def->depends_on, &def->reads}) {
      for (const std::string& above : *edges) {
        if (!defs.contains(above)) continue;
        below[above].push_back(id);
        ++waits_for[id];
      }
    }
    if (!waits_for.contains(id)) free.push_back(id);
  }
  std::size_t freed = 0;
  for (; freed < free.size(); ++freed) {
    for (const std::string_view id : below[free[freed]]) {
      if (--waits_for[id] == 0) free.push_back(id);
    }
  }
  return freed < defs.size();
}

}  // namespace perdure
