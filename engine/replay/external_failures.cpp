#include "engine/replay/external_failures.hpp"

#include <fmt/core.h>

#include <ranges>
#include <set>

namespace perdure {
namespace {

bool is_failure_of_program(const Step& step) {
  const bool has_failed =
      step.end.outcome == StepOutcome::kFailed || step.end.outcome == StepOutcome::kNotSent;
  return has_failed && step.began.kind() == StepKind::kTool && step.began.path.is_branch() &&
         !step.superseded && step.began.wait() == nullptr && step.end.failure &&
         step.end.failure->type != errors::kWorkerLost;
}

// The last step of the last incarnation that failed by itself, or kNoStep.
StepNumber last_step_before_failure(const StepLog& log) {
  StepNumber last = kNoStep;
  bool has_failed = false;
  for (const Step& step : log.steps()) {
    if (!step.began.external && step.began.kind() == StepKind::kTool) {
      const std::optional<Failure>& failure = step.end.failure;
      has_failed = failure && failure->type != errors::kWorkerLost && failure->type != errors::kTimeout;
    }
    if (has_failed) last = step.number;
  }
  return last;
}

// By entry, its first send with an unknown outcome. The failure of a later one is not the call's outcome.
std::map<StepNumber, StepNumber> first_sends_in_doubt(const StepLog& log) {
  std::map<StepNumber, StepNumber> sends;
  for (const Step& step : log.steps()) {
    if (step.end.outcome == StepOutcome::kUnknown) sends.try_emplace(step.entry(), step.number);
  }
  return sends;
}

// The failed steps after which the same incarnation of the process began another.
std::set<StepNumber> failures_gone_on_from(const StepLog& log) {
  std::set<StepNumber> failures;
  StepNumber last_of_incarnation = kNoStep;
  for (const Step& step : std::views::reverse(log.steps())) {
    if (step.began.external) {
      last_of_incarnation = std::max(last_of_incarnation, step.number);
      if (is_failure_of_program(step) && last_of_incarnation > step.finished_after)
        failures.insert(step.number);
    } else if (step.began.kind() == StepKind::kTool) {
      last_of_incarnation = kNoStep;
    }
  }
  return failures;
}

bool has_standing_effect(const StepLog& log, const Step& step) {
  const LedgerEntry* entry = log.ledger().find(step.entry());
  return entry != nullptr && entry->holder == step.number && entry->may_stand() && !entry->orphaned &&
         !step.began.only_waits();
}

}  // namespace

ExternalFailures::ExternalFailures(const StepLog& log) : log_(log) {
  const StepNumber failed_until = last_step_before_failure(log);
  const std::set<StepNumber> gone_on_from = failures_gone_on_from(log);
  const std::map<StepNumber, StepNumber> doubts = first_sends_in_doubt(log);
  // These are of the steps after the one that the loop has come to.
  StepNumber last_approval = kNoStep;
  std::set<std::string_view> waiters;
  std::map<StepPath, StepNumber> next_tries;
  std::map<StepNumber, const Step*> effects;
  // One before a send in doubt replays only for the sake of an effect that came between the two.
  const auto can_replay = [&](const Step& step) {
    const auto doubt = doubts.find(step.entry());
    const auto effect = effects.upper_bound(step.finished_after);
    return step.number > failed_until && step.end.result &&
           (doubt == doubts.end() || (effect != effects.end() && effect->first < doubt->second &&
                                      effect->second->entry() != step.entry()));
  };
  for (const Step& step : std::views::reverse(log.steps())) {
    if (!step.began.external) continue;
    if (step.began.kind() == StepKind::kApproval) last_approval = std::max(last_approval, step.number);
    if (step.began.kind() != StepKind::kTool) continue;
    if (step.began.wait() != nullptr) waiters.insert(step.began.agent);
    if (has_standing_effect(log, step)) effects.emplace(step.number, &step);
    const StepNumber next_try = std::exchange(next_tries[step.began.path], step.number);
    if (!gone_on_from.contains(step.number)) continue;
    // A wait inside it has to be asked for again, or the next equal one would take its result.
    if (can_replay(step) && !waiters.contains(agent_within(step.began))) {
      replays_[step.began.path].push_front(&step);
      continue;
    }
    // A loop that goes on to its next item calls the same tool.
    const auto next = effects.upper_bound(step.finished_after);
    if (next == effects.end() || next->second->began.name == step.began.name) continue;
    if (next_try != kNoStep && (next_try < next->first || next_try < last_approval)) continue;
    if (step.began.acts()) {
      after_effects_[step.began.path] = {&step, next->second};
    } else {
      after_reads_.push_back({&step, next->second});
    }
  }
}

const Step* ExternalFailures::take_next(const StepPath& path) {
  const auto failures = replays_.find(path);
  if (failures == replays_.end() || failures->second.empty()) return nullptr;
  const Step* next = failures->second.front();
  failures->second.pop_front();
  return next;
}

std::optional<std::string> ExternalFailures::doubt_about(const StepPath& path,
                                                         const ExternalPaths& paths) const {
  const auto doubt = [&](const Fallback& fallback) -> std::optional<std::string> {
    if (paths.is_claimed(fallback.effect->began.path)) return std::nullopt;
    return fmt::format("{} failed in step {}, and {} then ran in step {}, perhaps in its place",
                       fallback.failure->began.name, fallback.failure->number, fallback.effect->began.name,
                       fallback.effect->number);
  };
  if (const auto own = after_effects_.find(path); own != after_effects_.end()) return doubt(own->second);
  for (const Fallback& fallback : after_reads_) {
    const StepPath& read = fallback.failure->began.path;
    const Step* latest = log_.current(read, StepKind::kTool);
    if (!paths.is_claimed(read) || latest == nullptr || !latest->replays()) continue;
    if (auto reason = doubt(fallback)) return reason;
  }
  return std::nullopt;
}

}  // namespace perdure
