#include "engine/replay/call_order.hpp"

#include <algorithm>

namespace perdure {
namespace {

StepPath answer_with(const StepPath& call) { return {call.begin(), call.end() - 1}; }

bool stands_in_the_way(const Obstacle& earlier, OrderedCall call) {
  if (earlier.state == Obstacle::State::kActive) return true;
  if (!call.acts) return false;
  return !call.is_request || (earlier.has_ended() && !earlier.is_request);
}

}  // namespace

Obstacle* CallOrder::find(const StepPath& call) {
  const auto answer = answers_.find(answer_with(call));
  if (answer == answers_.end()) return nullptr;
  const auto found = answer->second.obstacles.find(call.back());
  return found == answer->second.obstacles.end() ? nullptr : &found->second;
}

std::vector<Obstacle*> CallOrder::callers_of(StepPath step) {
  std::vector<Obstacle*> callers;
  for (step.pop_back(); step.size() >= 2; step.pop_back()) {
    if (Obstacle* caller = find(step); caller != nullptr && caller->is_agent) callers.push_back(caller);
  }
  return callers;
}

void CallOrder::tell_callers_of_failure(const StepPath& call, const Obstacle& obstacle) {
  if (!obstacle.has_ended() || obstacle.is_agent) return;
  for (Obstacle* caller : callers_of(call)) caller->failures[obstacle.tool] = obstacle.is_request;
}

void CallOrder::set(const StepPath& call, Obstacle obstacle) {
  tell_callers_of_failure(call, obstacle);
  answers_[answer_with(call)].obstacles.insert_or_assign(call.back(), std::move(obstacle));
}

void CallOrder::update(const StepPath& call, Obstacle::State state) {
  Obstacle* obstacle = find(call);
  if (obstacle == nullptr) return;
  obstacle->state = state;
  tell_callers_of_failure(call, *obstacle);
}

void CallOrder::succeed(const StepPath& call, const std::string& tool) {
  remove(call);
  for (Obstacle* caller : callers_of(call)) caller->failures.erase(tool);
}

void CallOrder::hold_callers(const StepPath& step) {
  for (Obstacle* caller : callers_of(step)) {
    has_news_ |= std::exchange(caller->state, Obstacle::State::kHeld) != Obstacle::State::kHeld;
  }
}

void CallOrder::end_agent(const StepPath& call) {
  Obstacle* agent = find(call);
  if (agent == nullptr) return;
  has_news_ = true;
  if (agent->failures.empty()) return remove(call);
  agent->state = Obstacle::State::kFailed;
  agent->tool = agent->failures.begin()->first;
  agent->is_request =
      std::ranges::all_of(agent->failures, [](const auto& failure) { return failure.second; });
}

void CallOrder::remove(const StepPath& call) {
  if (const auto answer = answers_.find(answer_with(call)); answer != answers_.end())
    answer->second.obstacles.erase(call.back());
}

void CallOrder::begin_turn(StepPath turn) {
  answers_.erase(turn);
  --turn.back();
  answers_.erase(turn);
}

const Obstacle* CallOrder::obstacle_to(const StepPath& path, OrderedCall call) const {
  if (call.acts && call.parallel) return nullptr;
  for (auto place = path.begin() + 1; place < path.end(); place += 2) {
    if (const auto answer = answers_.find({path.begin(), place}); answer != answers_.end()) {
      for (const auto& [earlier, obstacle] : answer->second.obstacles) {
        if (earlier >= *place) break;
        const bool concerns_it = !obstacle.is_agent || (call.acts && place + 1 == path.end());
        if (concerns_it && stands_in_the_way(obstacle, call)) return &obstacle;
      }
    }
    if (place + 1 == path.end()) break;
  }
  return nullptr;
}

std::uint32_t CallOrder::first_equal(const StepPath& call, std::string tool, std::string arguments) {
  return answers_[answer_with(call)]
      .firsts.try_emplace({std::move(tool), std::move(arguments)}, call.back())
      .first->second;
}

void note_ending(CallOrder& order, const Step& step) {
  const StepPath& path = step.began.path;
  if (step.end.outcome == StepOutcome::kSucceeded) {
    order.succeed(path, step.began.name);
  } else if (step.end.outcome != StepOutcome::kUnknown) {  // One in doubt is resent, or stops the attempt.
    order.update(path, step.replays() ? Obstacle::State::kFailed : Obstacle::State::kNoResult);
  }
}

}  // namespace perdure
