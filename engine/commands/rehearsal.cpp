#include "engine/commands/rehearsal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/base/line_diff.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/commands/request_text.hpp"
#include "engine/replay/recording.hpp"

namespace perdure {
namespace {

struct RehearsedRequest {
  StepPath path;
  std::string label;
  Fingerprint fingerprint;
  std::string text;
};

struct RehearsedTask {
  std::vector<RehearsedRequest> requests;
  TaskState state = TaskState::kSkipped;
  std::optional<Failure> failure;
  std::string reason;
  bool has_started = false;
  const Step* unused = nullptr;  // In the source.

  bool has_failed() const { return has_started ? state != TaskState::kSuccess : failure.has_value(); }
};

struct RehearsedRun {
  ByName<RehearsedTask> tasks;
  std::vector<std::string> order;  // In which they ended.
  std::optional<Failure> output_failure;
};

const Task* task_named(const Run& run, std::string_view id) {
  const auto found = run.tasks_by_id.find(id);
  return found == run.tasks_by_id.end() || found->second->removed ? nullptr : found->second;
}

// Whether the run did not get so far, or a person decided for it. Then it says nothing of the task.
bool was_never_decided(const Task& task) {
  const TaskState state = ending_as_taken(task).state;
  return task.attempts == 0 && !task.is_group() &&
         (task.marked || !has_ended(state) || state == TaskState::kCancelled);
}

TaskEnded ending_as_in(const Task* source) {
  const TaskSnapshot* ending = source != nullptr ? &ending_as_taken(*source) : nullptr;
  if (ending == nullptr || !has_ended(ending->state)) return {.state = TaskState::kCancelled};
  return {ending->state, ending->output, source->failure, source->reason};
}

class OfflineFork {
 public:
  OfflineFork(const std::shared_ptr<const Run>& source, DefinitionAdopted definition)
      : source_(source), run_(source->id), decision_(run_, source->created_at) {
    RunCreated origin{.dag = definition.dag->id,
                      .date = source->origin.date,
                      .scheduled_at = source->origin.scheduled_at,
                      .fork = ForkOrigin{sources_for_fork(*source)}};
    if (source->origin.fork) origin.fork->pretend = source->origin.fork->pretend;
    create_run(decision_, std::move(origin), std::move(definition));
  }

  RehearsedRun finish() {
    for (Task& task : run_.tasks) {
      const Task* recorded = task_named(*source_, task.id);
      if (recorded != nullptr && recorded->marked && recorded->attempts == 0)
        decision_.record(task, ending_as_in(recorded));
    }
    for (settle_and_note(); !run_.queued_tasks.empty(); settle_and_note())
      rehearse(run_.task(*run_.queued_tasks.begin()));
    done_.output_failure = run_.output_failure;
    return std::move(done_);
  }

 private:
  RehearsedTask& note_ending(const Task& task) {
    const auto [noted, is_new] = done_.tasks.try_emplace(task.id);
    if (is_new) {
      done_.order.push_back(task.id);
      noted->second = {.state = task.state(), .failure = task.failure, .reason = task.reason};
    }
    return noted->second;
  }

  void settle_and_note() {
    settle(decision_);
    for (const Record& record : std::exchange(decision_.records, {})) {
      if (std::get_if<TaskEnded>(std::get_if<StateRecord>(&record.body)) != nullptr)
        note_ending(run_.task(record.task));
    }
  }

  void rehearse(Task& task) {
    const Task* recorded = task_named(*source_, task.id);
    std::vector<RecordedTask> sources;
    if (recorded != nullptr && recorded->steps)
      sources.push_back({source_, recorded, {source_, recorded->steps.get()}});
    std::vector<RehearsedRequest> requests;
    std::set<StepPath> seen;
    const auto watch = [&](const StepRequest& request) {
      if (!seen.insert(request.step.path).second) return;
      const bool is_discovery = request.step.kind() == StepKind::kDiscovery;
      requests.push_back({request.step.path, asked_label(request.step),
                          is_discovery ? Fingerprint() : request.step.fingerprint,
                          request_text(run_, task, request)});
    };
    const auto recording = std::make_shared<Recording>(std::move(sources), *run_.origin.fork, watch);
    task.steps = std::make_unique<StepLog>();
    task.recording = recording;
    start_task(decision_, task);
    PERDURE_CHECK(decision_.effects.empty() && !task.attempt);

    RehearsedTask& noted = note_ending(task);
    noted.requests = std::move(requests);
    noted.has_started = true;
    if (recorded != nullptr && !recorded->marked) noted.unused = recording->first_unused(*task.steps);
    if (task.state() != TaskState::kSuccess || (recorded != nullptr && recorded->marked))
      decision_.record(task, ending_as_in(recorded));
    task.steps.reset();
  }

  const std::shared_ptr<const Run>& source_;
  Run run_;
  Decision decision_;
  RehearsedRun done_;
};

std::string failure_text(const Failure& failure) {
  return fmt::format("{}: {}", failure.type, failure.message);
}

// Goes on from "the task".
std::string what_became_of(const RehearsedTask* task) {
  if (task == nullptr) return "would not be in the run";
  if (task->failure) return "would fail with " + failure_text(*task->failure);
  if (task->has_started) return "would end before it";
  return fmt::format("would be {}: {}", name_of(task->state), task->reason);
}

StepNumber recorded_step_at(const Task* source, const StepPath& path) {
  if (source == nullptr || !source->steps) return kNoStep;
  const Step* step = source->steps->current(path, StepKind::kTool);
  if (step == nullptr) step = source->steps->current(path, StepKind::kApproval);
  return step != nullptr ? step->number : kNoStep;
}

// `before` is the task under its own definition, and `after` under the file. Any of the three may be null.
std::optional<ReplayDifference> compare_task(const Task* source, const RehearsedTask* before,
                                             const RehearsedTask* after, std::size_t& same) {
  const RehearsedTask absent;
  const RehearsedTask& old_task = before != nullptr ? *before : absent;
  const RehearsedTask& new_task = after != nullptr ? *after : absent;
  const auto [old_request, new_request] = std::ranges::mismatch(
      old_task.requests, new_task.requests, [](const RehearsedRequest& one, const RehearsedRequest& other) {
        return one.fingerprint == other.fingerprint && one.text == other.text;
      });
  same += static_cast<std::size_t>(old_request - old_task.requests.begin());
  const bool has_new = new_request != new_task.requests.end();
  if (old_request != old_task.requests.end()) {
    return ReplayDifference{.step = recorded_step_at(source, old_request->path),
                            .summary = has_new ? old_request->label + " would differ"
                                               : fmt::format("{} would not be made, since the task {}",
                                                             old_request->label, what_became_of(after)),
                            .diff = line_diff(old_request->text, has_new ? new_request->text : "")};
  }
  if (has_new)
    return ReplayDifference{.summary = new_request->label + " is new",
                            .diff = line_diff("", new_request->text)};
  if (new_task.failure && !old_task.has_failed())
    return ReplayDifference{.summary = "the task " + what_became_of(after)};
  if (new_task.unused == nullptr) return std::nullopt;
  return ReplayDifference{
      .step = new_task.unused->number,
      .summary = fmt::format("{} would not be made again, not even under the run's own definition",
                             asked_label(new_task.unused->began))};
}

const RehearsedTask* rehearsed_task(const RehearsedRun& run, std::string_view id) {
  const auto found = run.tasks.find(id);
  return found == run.tasks.end() ? nullptr : &found->second;
}

bool has_unchecked_steps(const Task& source, const RehearsedTask* rehearsed) {
  if (!source.steps || source.removed || source.is_undo() || (source.parent != nullptr && !source.is_listed))
    return false;
  return std::ranges::any_of(source.steps->current_steps(), [&](const auto& current) {
    const StepBegan& step = source.steps->step(current.second).began;
    const bool starts_child = step.wait() != nullptr && step.wait()->as<ChildWait>() != nullptr;
    return step.external || starts_child || rehearsed == nullptr || !rehearsed->has_started;
  });
}

}  // namespace

JsonObject params_for_fork(const Run& source, const Dag& dag, const JsonObject& given) {
  JsonObject params = given;
  for (const auto& param : source.origin.given_params) {
    if (dag.params.contains(param.key())) params.emplace(param.key(), param.value());
  }
  return params;
}

std::vector<std::string> sources_for_fork(const Run& source) {
  std::vector<std::string> sources{source.id};
  if (const std::optional<ForkOrigin>& fork = source.origin.fork)
    sources.insert(sources.end(), fork->sources.begin(), fork->sources.end());
  return sources;
}

Result<void> check_can_be_rehearsed(const Run& source) {
  if (source.origin.driver == Driver::kDag) return {};
  return Error{
      errors::kConflict,
      fmt::format("run {} belongs to a program that embeds the library, and only that program has its "
                  "agent; only runs of DAG files can be forked or replayed",
                  source.id)};
}

ReplayVerdict replay_run(const std::shared_ptr<const Run>& source, const DefinitionAdopted& file) {
  // A clear may have given some of the run's tasks another definition than the rest have.
  std::map<const Definition*, RehearsedRun> originals;
  const auto original_of = [&](const Task* task) -> const RehearsedRun& {
    const Definition& own = task != nullptr ? *task->definition : source->definitions.back();
    const auto [original, is_new] = originals.try_emplace(&own);
    if (is_new)
      original->second = OfflineFork(source, {own.dag, own.params.as_object(), own.env.as_object()}).finish();
    return original->second;
  };
  const RehearsedRun changed = OfflineFork(source, file).finish();
  std::vector<std::string> order = changed.order;
  for (const std::string& id : original_of(nullptr).order) {
    if (!changed.tasks.contains(id)) order.push_back(id);
  }

  ReplayVerdict verdict;
  for (const std::string& id : order) {
    const Task* task = task_named(*source, id);
    if (task != nullptr && was_never_decided(*task)) continue;
    verdict.difference = compare_task(task, rehearsed_task(original_of(task), id),
                                      rehearsed_task(changed, id), verdict.requests);
    if (!verdict.difference) continue;
    verdict.difference->task = id;
    return verdict;
  }
  if (changed.output_failure && source->ending == RunState::kSuccess)
    verdict.difference = {.summary = "the run would fail with " + failure_text(*changed.output_failure)};
  for (const Task& task : source->tasks) {
    if (has_unchecked_steps(task, rehearsed_task(changed, task.id))) verdict.unchecked.push_back(task.id);
  }
  return verdict;
}

}  // namespace perdure
