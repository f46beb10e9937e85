#include "scheduler/views/run_diff.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "engine/replay/recording.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

// One of the two runs, or one of their tasks. Null where only the other has it.
template <class T>
using BothSides = std::array<T, 2>;

struct DiffedUsage {
  Usage whole;  // With what a fork has copied, so that it compares with its source's.
  Usage paid;
};

// The steps that its process took in the source are not in this journal.
bool is_copied_whole(const Task* task) {
  const Step* call =
      task != nullptr ? task->steps->current(StepPath::of_plain_task(), StepKind::kTool) : nullptr;
  return call != nullptr && call->began.kind() == StepKind::kTool && call->began.stand_in &&
         call->began.stand_in->kind == StandInKind::kCopied;
}

std::string_view outcome_of_call(const Step& step) {
  if (step.began.kind() == StepKind::kApproval)
    return step.end.outcome == StepOutcome::kErrored ? "rejected" : "open";
  const std::optional<StandIn>& stand_in = step.began.stand_in;
  return stand_in && stand_in->kind != StandInKind::kCopied ? name_of(stand_in->kind)
                                                            : name_of(step.end.outcome);
}

// In the order of the conversation, which does not depend on how long each took.
JsonArray calls_to_compare(const StepLog& log, bool with_external) {
  JsonArray calls;
  const std::map<StepLog::Slot, StepNumber> steps = steps_as_taken(log);
  for (const auto& [slot, number] : steps) {
    const Step& step = log.step(number);
    const bool is_call =
        slot.second ? !steps.contains({slot.first, false}) : step.began.kind() == StepKind::kTool;
    if (!is_call || (step.began.external && !with_external)) continue;
    calls.emplace_back(JsonObject{{"step", number},
                                  {"tool", step.began.tool_id().text()},
                                  {"arguments", log.arguments_of(step)},
                                  {"outcome", outcome_of_call(step)}});
  }
  return calls;
}

DiffedUsage usage_to_compare(const StepLog& log) {
  DiffedUsage usage{log.usage(), log.usage()};
  for (const Step& step : log.steps()) {
    if (!step.began.stand_in || step.superseded) continue;
    usage.whole += step.began.stand_in->usage;
    if (step.began.kind() == StepKind::kTool && !step.began.agent.empty()) ++usage.whole.tool_calls;
  }
  return usage;
}

JsonArray changes_between(const Json& first, const Json& second) {
  if (first.is_null() || second.is_null()) return {"state"};
  const auto is_same = [](const Json& one, const Json& other, std::string_view key) {
    return canonical_json(one.at(key)) == canonical_json(other.at(key));
  };
  const auto is_same_call = [&](const Json& one, const Json& other) {
    return is_same(one, other, "tool") && is_same(one, other, "arguments");
  };
  JsonArray changes;
  if (!is_same(first, second, "state")) changes.emplace_back("state");
  if (json_member(first, "calls") != nullptr &&
      !std::ranges::equal(first.at("calls").get_array(), second.at("calls").get_array(), is_same_call))
    changes.emplace_back("calls");
  if (!is_same(first, second, "output")) changes.emplace_back("output");
  return changes;
}

class RunDiff {
 public:
  explicit RunDiff(RunReader& reader) : reader_(reader) {}

  Result<JsonObject> view(const BothSides<std::string>& ids) {
    BothSides<std::unique_ptr<Run>> runs;
    for (std::size_t side = 0; side < 2; ++side) {
      PERDURE_ASSIGN(runs[side], reader_.snapshot(ids[side]));
    }
    PERDURE_TRY(add_runs(runs, ""));
    const bool has_outputs = !runs[0]->undo && !runs[1]->undo;  // An undo takes a run's away.
    BothSides<Json> sides;
    for (std::size_t side = 0; side < 2; ++side) {
      const Run& run = *runs[side];
      sides[side] =
          JsonObject{{"run_id", run.id},
                     {"dag", run.origin.dag},
                     {"state", name_of(run.undo ? run.undo->ending.value_or(run.state()) : run.state())},
                     {"output", run.output && has_outputs ? *run.output : Json()},
                     {"usage", json_of_usage(totals_[side].whole)},
                     {"paid", json_of_usage(totals_[side].paid)}};
    }
    for (const Json& change : changes_between(sides[0], sides[1])) changes_.insert(json_to_text(change));
    JsonArray changes;
    for (const char* change : {"state", "calls", "output"}) {
      if (changes_.contains(change)) changes.emplace_back(change);
    }
    return JsonObject{{"first", std::move(sides[0])},
                      {"second", std::move(sides[1])},
                      {"changed", std::move(changes)},
                      {"tasks", std::move(tasks_)}};
  }

 private:
  Result<void> add_runs(const BothSides<std::unique_ptr<Run>>& runs, const std::string& prefix) {
    const auto task_in = [&](std::size_t side, std::string_view id) -> Task* {
      if (!runs[side]) return nullptr;
      const auto found = runs[side]->tasks_by_id.find(id);
      return found == runs[side]->tasks_by_id.end() || !is_compared(*found->second) ? nullptr : found->second;
    };
    for (std::size_t side = 0; side < 2; ++side) {
      if (!runs[side]) continue;
      for (const Task& task : runs[side]->tasks) {
        if (!is_compared(task) || (side == 1 && task_in(0, task.id) != nullptr)) continue;
        const BothSides<Task*> tasks{task_in(0, task.id), task_in(1, task.id)};
        PERDURE_TRY(add_task(runs, tasks, prefix + task.id));
        PERDURE_TRY(add_children(tasks, prefix + task.id));
      }
    }
    return {};
  }

  static bool is_compared(const Task& task) {
    return !task.removed && (task.parent == nullptr || task.is_listed) && !task.is_undo();
  }

  Result<void> add_task(const BothSides<std::unique_ptr<Run>>& runs, const BothSides<Task*>& tasks,
                        const std::string& id) {
    for (std::size_t side = 0; side < 2; ++side) {
      if (tasks[side] != nullptr) PERDURE_TRY(reader_.load_steps(*runs[side], *tasks[side]));
    }
    const bool with_external = std::ranges::none_of(tasks, is_copied_whole);
    bool is_unchecked = false;
    BothSides<Json> sides;
    for (std::size_t side = 0; side < 2; ++side) {
      if (tasks[side] == nullptr) continue;
      Task& task = *tasks[side];
      is_unchecked |= !with_external && std::ranges::any_of(task.steps->steps(), [](const Step& step) {
        return step.began.external;
      });
      const DiffedUsage usage = usage_to_compare(*task.steps);
      totals_[side].whole += usage.whole;
      totals_[side].paid += usage.paid;
      const TaskSnapshot& ending = ending_as_taken(task);
      sides[side] = JsonObject{{"state", name_of(ending.state)},
                               {"error", json_of_failure(task.failure)},
                               {"calls", calls_to_compare(*task.steps, with_external)},
                               {"output", ending.output ? *ending.output : Json()},
                               {"usage", json_of_usage(usage.whole)}};
      task.steps.reset();
    }
    JsonArray changes = changes_between(sides[0], sides[1]);
    for (const Json& change : changes) changes_.insert(json_to_text(change));
    tasks_.emplace_back(JsonObject{{"id", id},
                                   {"changed", std::move(changes)},
                                   {"unchecked", is_unchecked},
                                   {"first", std::move(sides[0])},
                                   {"second", std::move(sides[1])}});
    return {};
  }

  // Children are paired in the order that they were started in.
  Result<void> add_children(const BothSides<Task*>& tasks, const std::string& id) {
    const auto count = [&](std::size_t side) {
      return tasks[side] != nullptr ? tasks[side]->children.size() : 0;
    };
    const std::size_t most = std::max(count(0), count(1));
    for (std::size_t i = 0; i < most; ++i) {
      BothSides<std::unique_ptr<Run>> children;
      for (std::size_t side = 0; side < 2; ++side) {
        if (i >= count(side)) continue;
        Result<std::unique_ptr<Run>> child = reader_.snapshot(tasks[side]->children[i]);
        if (child) {
          children[side] = *std::move(child);
        } else if (child.error().type != errors::kNotFound && child.error().type != errors::kPurged) {
          return child.error();
        }
      }
      PERDURE_TRY(add_runs(children, id + (most > 1 ? "/" + std::to_string(i + 1) : "") + "/"));
    }
    return {};
  }

  RunReader& reader_;
  JsonArray tasks_;
  std::set<std::string, std::less<>> changes_;
  BothSides<DiffedUsage> totals_;
};

}  // namespace

Result<JsonObject> diff_view(RunReader& reader, const std::string& first, const std::string& second) {
  return RunDiff(reader).view({first, second});
}

}  // namespace perdure
