#include "engine/replay/call_order.hpp"

#include <algorithm>

namespace perdure {
namespace {

bool stands_in_the_way(const Obstacle& earlier, OrderedCall call) {
  if (earlier.state == Obstacle::State::kActive) return true;
  if (!call.acts) return false;
  return !call.is_request || (earlier.has_ended() && !earlier.is_request);
}

}  // namespace

Obstacle* CallOrder::find(const StepPath& call) {
  const auto answer = effects_.answers.find(call.answer());
  if (answer == effects_.answers.end()) return nullptr;
  const auto found = answer->second.obstacles.find(call.position());
  return found == answer->second.obstacles.end() ? nullptr : &found->second;
}

std::vector<Obstacle*> CallOrder::callers_of(const StepPath& step) {
  std::vector<Obstacle*> callers;
  for (StepPath above = step.caller(); !above.is_task(); above = above.caller()) {
    if (Obstacle* caller = find(above); caller != nullptr && caller->is_agent) callers.push_back(caller);
  }
  return callers;
}

void CallOrder::tell_callers_of_failure(const StepPath& call, const Obstacle& obstacle) {
  if (!obstacle.has_ended() || obstacle.is_agent) return;
  for (Obstacle* caller : callers_of(call)) caller->failures[obstacle.tool] = obstacle.is_request;
}

void CallOrder::set(const StepPath& call, Obstacle obstacle) {
  tell_callers_of_failure(call, obstacle);
  effects_.answers[call.answer()].obstacles.insert_or_assign(call.position(), std::move(obstacle));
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

void CallOrder::block_callers(const StepPath& step) {
  for (Obstacle* caller : callers_of(step)) {
    effects_.inner_agent_moved |=
        std::exchange(caller->state, Obstacle::State::kBlocked) != Obstacle::State::kBlocked;
  }
}

void CallOrder::end_agent(const StepPath& call) {
  Obstacle* agent = find(call);
  if (agent == nullptr) return;
  effects_.inner_agent_moved = true;
  if (agent->failures.empty()) return remove(call);
  agent->state = Obstacle::State::kFailed;
  agent->tool = agent->failures.begin()->first;
  agent->is_request =
      std::ranges::all_of(agent->failures, [](const auto& failure) { return failure.second; });
}

void CallOrder::remove(const StepPath& call) {
  if (const auto answer = effects_.answers.find(call.answer()); answer != effects_.answers.end())
    answer->second.obstacles.erase(call.position());
}

void CallOrder::begin_turn(const StepPath& turn) {
  effects_.answers.erase(turn);
  effects_.answers.erase(turn.previous());
}

const Obstacle* CallOrder::obstacle_to(const StepPath& path, OrderedCall call) const {
  if (call.acts && call.parallel) return nullptr;
  // Of several, the one in the outermost answer counts.
  const Obstacle* found = obstacle_in_answer(path, call, call.acts);
  for (StepPath above = path.caller(); !above.is_task(); above = above.caller()) {
    if (const Obstacle* outer = obstacle_in_answer(above, call, false)) found = outer;
  }
  return found;
}

const Obstacle* CallOrder::obstacle_in_answer(const StepPath& path, OrderedCall call,
                                              bool counts_agents) const {
  const auto answer = effects_.answers.find(path.answer());
  if (answer == effects_.answers.end()) return nullptr;
  for (const auto& [earlier, obstacle] : answer->second.obstacles) {
    if (earlier >= path.position()) break;
    if ((counts_agents || !obstacle.is_agent) && stands_in_the_way(obstacle, call)) return &obstacle;
  }
  return nullptr;
}

std::uint32_t CallOrder::first_equal(const StepPath& call, ToolId tool, std::string arguments) {
  return effects_.answers[call.answer()]
      .firsts.try_emplace({std::move(tool), std::move(arguments)}, call.position())
      .first->second;
}

void CallOrder::end_call(const Step& step) {
  const StepPath& path = step.began.path;
  if (step.end.outcome == StepOutcome::kSucceeded) {
    succeed(path, step.began.name);
  } else if (step.end.outcome != StepOutcome::kUnknown) {  // One in doubt is resent, or stops the attempt.
    update(path, step.replays() ? Obstacle::State::kFailed : Obstacle::State::kNoResult);
  }
}

}  // namespace perdure
