#include "engine/replay/recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "engine/calls/render.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/waits.hpp"
#include "engine/state/task_scope.hpp"

namespace perdure {
namespace {

// A call goes by the arguments first asked for, which its approval has if a person edited them.
std::string recording_key(const StepBegan& step, const Fingerprint& asked) {
  if (step.kind() == StepKind::kDiscovery) return "discovery " + step.name;
  std::string key = "model";
  if (step.kind() != StepKind::kModel)
    key = to_json(JsonArray{step.stage().has_value(), step.agent.empty(), step.tool_id().text()});
  for (const FingerprintPart& part : asked) key += fmt::format(" {}={}", part.name, part.digest);
  return key;
}

bool is_cut_from(const ForkOrigin& fork, const Task& task) {
  return fork.from_step != kNoStep &&
         (fork.task.empty() || fork.task == task.id || fork.task == task.def->id);
}

std::string child_started_by(const RecordedTask& source, const Step& step) {
  if (step.began.wait() == nullptr || step.began.wait()->as<ChildWait>() == nullptr) return {};
  std::string child = child_id_of(*source.run, *source.task, source.steps->step(step.entry()));
  return source.run->children.contains(child) ? child : "";
}

}  // namespace

std::map<StepLog::Slot, StepNumber> steps_as_taken(const StepLog& log) {
  std::map<StepLog::Slot, StepNumber> steps = log.current_steps();
  for (const StepsSuperseded& withdrawn : std::views::reverse(log.supersessions())) {
    if (withdrawn.cause != SupersedeCause::kUndone) continue;
    for (const StepNumber number : withdrawn.steps) {
      const Step& step = log.step(number);
      const bool is_approval = step.began.kind() == StepKind::kApproval;
      const bool is_made_again = log.current(step.began.path, StepKind::kTool) != nullptr;
      if (!is_made_again && (step.asked_by == kNoStep || !log.step(step.asked_by).superseded))
        steps.try_emplace({step.began.path, is_approval}, number);
    }
  }
  return steps;
}

const TaskSnapshot& ending_as_taken(const Task& task) {
  if (task.deferred_at) return task.snapshot_at(*task.deferred_at);
  const std::vector<TaskSnapshot>& history = task.history;
  const bool was_success = task.is_voided && task.state() == TaskState::kCancelled &&
                           history[history.size() - 2].state == TaskState::kSuccess;
  return history[history.size() - (was_success ? 2 : 1)];
}

StandIn copy_of(const RecordedTask& source, const Step& step) {
  const std::optional<StandIn>& earlier = step.began.stand_in;
  if (earlier && earlier->kind == StandInKind::kCopied) return *earlier;
  return {StandInKind::kCopied, source.run->id, step.number, step.end.usage};
}

Json destination_of(const Run& run, const Task& task, const StepBegan& step, const Json& arguments) {
  if (step.kind() == StepKind::kAttachment) return nullptr;
  JsonObject shown;
  const WaitTarget* wait = step.wait();
  if (wait != nullptr && show(*wait) != arguments) shown["waits for"] = show(*wait);
  const auto tool = task.dag().tools.find(step.tool_id().defined_as());
  if (tool != task.dag().tools.end() && !step.external && !step.agent.empty() &&
      (wait == nullptr || wait->is_callback)) {
    const ToolDef& def = tool->second;
    const bool is_discovery = step.kind() == StepKind::kDiscovery;
    const Result<Target> target =
        render_target(def.target, TaskScope::of_inputs(run, task, is_discovery ? nullptr : &arguments),
                      def.mcp ? nullptr : &arguments);
    if (target) shown["request"] = show(*target);
    // The journal has only those of a server's tools that were allowed.
    if (is_discovery && def.mcp) {
      JsonArray& allowed = shown["allowed"].emplace_array();
      for (const ToolDef& rule : def.mcp->allowed) allowed.emplace_back(rule.name);
    }
  }
  return shown.empty() ? Json() : Json(std::move(shown));
}

Json arguments_asked(const StepLog& log, const StepBegan& call) {
  Step asked{.number = static_cast<StepNumber>(log.steps().size() + 1), .began = call};
  if (const std::optional<StepPath> answer = call.source_answer())
    asked.asked_by = log.current(*answer, StepKind::kModel)->number;
  return log.arguments_of(asked);
}

Recording::Recording(std::vector<RecordedTask> sources, const ForkOrigin& fork, Watcher watcher)
    : sources_(std::move(sources)), watcher_(std::move(watcher)) {
  for (const RecordedTask& source : sources_) {
    // The sources before the first have the same answers under other numbers.
    const StepNumber cut = source.run->id == fork.sources.front() ? fork.from_step : 1;
    index(source, is_cut_from(fork, *source.task) ? cut : std::numeric_limits<StepNumber>::max());
  }
}

void Recording::index(const RecordedTask& source, StepNumber first_withheld_answer) {
  const StepLog& log = *source.steps;
  const std::map<StepLog::Slot, StepNumber> steps = steps_as_taken(log);
  const auto answered_approval = [&](const StepPath& path) -> const Step* {
    const auto found = steps.find({path, true});
    return found != steps.end() && has_result(log.step(found->second)) ? &log.step(found->second) : nullptr;
  };
  std::set<StepNumber> indexed;
  for (const auto& [slot, number] : steps) {
    if (slot.second) {
      if (!steps.contains({slot.first, false})) add({&source, nullptr, answered_approval(slot.first)});
      continue;
    }
    const Step& step = log.step(number);
    const StepKind kind = step.began.kind();
    if (kind == StepKind::kAgent || (kind == StepKind::kModel && number >= first_withheld_answer)) continue;
    // A fork is given its own pretend results.
    const std::optional<StandIn>& stand_in = step.began.stand_in;
    const bool is_real = !stand_in || stand_in->kind == StandInKind::kCopied ||
                         (stand_in->kind == StandInKind::kPretended && is_offline());
    add({&source, is_real && !step.began.withheld() && kind != StepKind::kGuardrail ? &step : nullptr,
         answered_approval(slot.first)});
    indexed.insert(number);
  }
  // An effect that no step accounts for any more has a result all the same.
  for (const auto& entry : log.ledger().entries()) {
    const Step& holder = log.step(entry.second.holder);
    if (!indexed.contains(holder.number) && holder.end.outcome == StepOutcome::kSucceeded)
      add({&source, &holder});
  }
}

void Recording::add(const RecordedStep& recorded) {
  const Step* first = recorded.approval != nullptr ? recorded.approval : recorded.step;
  if (first == nullptr) return;
  Equals& equals = equals_[recording_key(first->began, first->began.fingerprint)];
  equals.by_path.emplace(first->began.path, equals.all.size());
  equals.all.push_back(recorded);
}

void Recording::note_copies(const StepLog& own) {
  while (noted_ < own.steps().size()) {
    const std::optional<StandIn>& stand_in = own.step(++noted_).began.stand_in;
    if (stand_in && stand_in->kind == StandInKind::kCopied)
      copies_[{stand_in->run_id, stand_in->step}] = noted_;
  }
}

// An answer whose copy was withdrawn is to be asked for anew. A call's result stays as good as it was.
const Step* Recording::user_of(const StepLog& own, const RecordedTask& source, const Step* step) const {
  if (step == nullptr) return nullptr;
  const StandIn origin = copy_of(source, *step);
  const auto found = copies_.find({origin.run_id, origin.step});
  if (found == copies_.end()) return nullptr;
  const Step& copy = own.step(found->second);
  return copy.replays() || copy.began.kind() == StepKind::kModel ? &copy : nullptr;
}

const RecordedStep* Recording::find(const StepLog& own, const StepRequest& request, const Test& test) {
  const auto found = equals_.find(recording_key(request.step, request.first_fingerprint()));
  if (found == equals_.end()) return nullptr;
  note_copies(own);
  Equals& equals = found->second;
  const auto is_used = [&](const RecordedStep& each) {
    return user_of(own, *each.source, each.step) != nullptr;
  };
  const auto serves = [&](const RecordedStep& each) {
    const Step* approval = user_of(own, *each.source, each.approval);
    return !is_used(each) && (approval == nullptr || approval->began.path == request.step.path) && test(each);
  };
  for (auto [at, end] = equals.by_path.equal_range(request.step.path); at != end; ++at) {
    if (serves(equals.all[at->second])) return &equals.all[at->second];
  }
  while (equals.first_free < equals.all.size() && is_used(equals.all[equals.first_free])) ++equals.first_free;
  for (const RecordedStep& each : std::span(equals.all).subspan(equals.first_free)) {
    if (serves(each)) return &each;
  }
  return nullptr;
}

const Step* Recording::answer_at(const StepPath& turn) const {
  for (const RecordedTask& source : sources_) {
    const Step* step = source.steps->current(turn, StepKind::kModel);
    if (step != nullptr && step->end.answer) return step;
  }
  return nullptr;
}

std::vector<std::string> Recording::children_like(const StepBegan& call) const {
  const auto equals = equals_.find(recording_key(call, call.fingerprint));
  std::vector<std::string> children;
  for (const RecordedTask& source : sources_) {
    const Step* like = source.steps->current(call.path, StepKind::kTool);
    if (like != nullptr && like->began.name != call.name) like = nullptr;
    if (equals != equals_.end() && (like == nullptr || like->began.fingerprint != call.fingerprint)) {
      const auto equal = std::ranges::find(equals->second.all, &source, &RecordedStep::source);
      if (equal != equals->second.all.end() && equal->step != nullptr) like = equal->step;
    }
    if (std::string child = like != nullptr ? child_started_by(source, *like) : ""; !child.empty())
      children.push_back(std::move(child));
  }
  return children;
}

const Step* Recording::first_unused(const StepLog& own) {
  note_copies(own);
  const Step* first = nullptr;
  for (const auto& equals : equals_) {
    for (const RecordedStep& each : equals.second.all) {
      const Step* step = each.step;
      if (step == nullptr || step->superseded || step->began.external ||
          step->end.outcome != StepOutcome::kSucceeded || user_of(own, *each.source, step) != nullptr)
        continue;
      if (first == nullptr || step->number < first->number) first = step;
    }
  }
  return first;
}

}  // namespace perdure
