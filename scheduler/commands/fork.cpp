#include "scheduler/commands/fork.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/commands/rehearsal.hpp"

namespace perdure {
namespace {

// Of `TASK/CHILDS_TASK`, only the first part is known before the child starts.
Result<void> check_live_task(const Dag& dag, const std::string& name) {
  const std::string own = name.substr(0, name.find('/'));
  std::vector<std::string_view> known;
  for (const TaskDef& task : dag.tasks) {
    known.emplace_back(task.id);
    if (task.id != own) continue;
    const auto* call = std::get_if<CallWork>(&task.work);
    if (own != name ? call == nullptr : call != nullptr && call->effect == ToolEffect::kRead) return {};
    std::string_view why = "that is for `command`, `shell` and `http` tasks";
    if (call != nullptr) why = "it has an effect, and a fork makes none; give it a pretend result";
    if (own != name) why = "the task before the / starts no child run";
    return Error{errors::kUsage,
                 fmt::format("task {} cannot be live: {}", abbreviate(name, Limits::kNameBytes), why)};
  }
  return Error{errors::kUsage,
               fmt::format("DAG {} has no task \"{}\" to be live{}; a child run's task is TASK/CHILDS_TASK",
                           dag.id, abbreviate(own, Limits::kNameBytes), did_you_mean(own, known))};
}

Result<void> check_fork_origin(const Run& source, const ForkOrigin& fork) {
  if (fork.sources.size() > Limits::kForkDepth) {
    return Error{errors::kUsage, fmt::format("forks of forks go at most {} deep; fork run {} instead",
                                             Limits::kForkDepth, fork.sources.back())};
  }
  if (!fork.task.empty() && fork.from_step == kNoStep)
    return Error{errors::kUsage, "a fork takes a task only to say whose steps --from-step counts"};
  if (!fork.task.empty()) PERDURE_TRY(source.find_task(fork.task));
  for (const auto& result : fork.pretend) {
    if (result.value().is_string()) continue;
    return Error{errors::kUsage,
                 fmt::format("the pretend result of {} must be text, and is {}",
                             abbreviate(result.key(), Limits::kNameBytes), json_kind(result.value()))};
  }
  if (to_json(fork.pretend).size() <= Limits::kPretendBytes) return {};
  return Error{errors::kUsage, fmt::format("a fork's pretend results may have {} MiB together; shorten them",
                                           Limits::kPretendBytes / Limits::kMiB)};
}

}  // namespace

Result<StartCommand> plan_fork(const Run& source, ForkRequest request) {
  PERDURE_TRY(check_can_be_rehearsed(source));
  const Definition& own = source.definitions.back();
  const std::shared_ptr<const Dag> dag = request.file ? request.file : own.dag;
  ForkOrigin& fork = request.origin;
  for (const std::string& task : fork.live) PERDURE_TRY(check_live_task(*dag, task));
  fork.sources = sources_for_fork(source);
  if (const std::optional<ForkOrigin>& earlier = source.origin.fork) {
    fork.pretend.insert(earlier->pretend.begin(), earlier->pretend.end());
    for (const std::string& task : earlier->live) {
      if (std::ranges::count(fork.live, task) == 0) fork.live.push_back(task);
    }
  }
  PERDURE_TRY(check_fork_origin(source, fork));
  return StartCommand{
      .dag = dag,
      .params = params_for_fork(source, *dag, request.params),
      .fork = ForkStart{std::move(fork), source.origin.date, source.origin.scheduled_at, own.env}};
}

}  // namespace perdure
