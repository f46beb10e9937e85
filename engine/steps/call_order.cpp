#include "engine/steps/call_order.hpp"

namespace perdure {
namespace {

StepPath answer_with(const StepPath& call) { return {call.begin(), call.end() - 1}; }

bool stands_in_the_way(const Obstacle& earlier, OrderedCall call) {
  if (earlier.state == Obstacle::State::kActive) return true;
  if (!call.acts) return false;
  return !call.is_request || (earlier.has_ended() && !earlier.is_request);
}

}  // namespace

void CallOrder::set(const StepPath& call, Obstacle obstacle) {
  answers_[answer_with(call)].obstacles.insert_or_assign(call.back(), std::move(obstacle));
}

void CallOrder::update(const StepPath& call, Obstacle::State state) {
  const auto answer = answers_.find(answer_with(call));
  if (answer == answers_.end()) return;
  const auto found = answer->second.obstacles.find(call.back());
  if (found != answer->second.obstacles.end()) found->second.state = state;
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
        if (stands_in_the_way(obstacle, call)) return &obstacle;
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
    order.remove(path);
  } else if (step.end.outcome != StepOutcome::kUnknown) {  // One in doubt is resent, or stops the attempt.
    order.update(path, step.replays() ? Obstacle::State::kFailed : Obstacle::State::kNoResult);
  }
}

}  // namespace perdure
