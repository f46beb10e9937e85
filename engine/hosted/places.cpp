#include "engine/hosted/places.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/steps/fingerprint.hpp"

namespace perdure {
namespace {

std::string wanted_by(const StepBegan& step) {
  std::string wanted = step.kind == StepKind::kModel ? "" : to_json(JsonArray{step.agent, step.name});
  for (const FingerprintPart& part : step.fingerprint) wanted += part.digest;
  return wanted;
}

bool opens_thread(const StepPath& path) { return path.size() == 2 || (path.size() == 3 && path[2] == 1); }

}  // namespace

StepPlaces::StepPlaces(const StepLog& log)
    : log_(log), recorded_steps_(static_cast<StepNumber>(log.steps().size())) {
  StepNumber life = kNoStep;
  for (const Step& step : log.steps()) {
    const StepPath& path = step.began.path;
    if (!step.began.hosted) life = step.number;
    if (!step.began.hosted) continue;
    threads_ = recorded_threads_ = std::max(threads_, path[1]);
    lives_.emplace(path[1], life);
    // An approval has the arguments that the process gave, where its call may have a person's.
    const Step* approval = log.current(path, StepKind::kApproval);
    if (opens_thread(path) && &step == (approval != nullptr ? approval : log.current(path, step.began.kind)))
      free_[wanted_by(step.began)].insert(path);
  }
  for (const auto& [number, entry] : log.ledger().entries()) {
    const Step& holder = log.step(entry.holder);
    if (holder.began.hosted) earlier_calls_[entry.tool].emplace(holder.began.path, number);
  }
}

Result<StepPath> StepPlaces::below_parent(const HostedStep& step) const {
  const auto wrong = [&](std::string_view why) {
    return Error{errors::kConflict, fmt::format("step {} cannot be the parent: {}", step.parent, why)};
  };
  if (step.parent > log_.steps().size()) return wrong("there is no such step");
  const Step& parent = log_.step(step.parent);
  if (parent.superseded || !is_claimed(parent.began.path)) return wrong("this process was not given it");
  StepPath path = parent.began.path;
  if (step.kind == StepKind::kModel && parent.began.kind == StepKind::kAgent) {
    path.push_back(1);
  } else if (!parent.end.answer) {
    return wrong("it holds no answer of a model");
  } else if (step.kind == StepKind::kModel) {
    ++path.back();
  } else if (step.call >= 1 && step.call <= parent.end.answer->calls.size()) {
    path.push_back(step.call);
  } else {
    return wrong(fmt::format("its answer has no call {}", step.call));
  }
  if (path.size() > 2 * Limits::kAgentNesting + 4)
    return wrong(fmt::format("agents nest at most {} deep", Limits::kAgentNesting));
  return path;
}

StepPath StepPlaces::take_free(const StepBegan& step) {
  std::string wanted = wanted_by(step);
  std::set<StepPath>& places = free_[wanted];
  std::erase_if(places, [&](const StepPath& path) {
    return has_answer(path) && log_.current({path.begin(), path.end() - 1}, StepKind::kModel) == nullptr;
  });
  StepPath path;
  if (!places.empty()) {
    path = std::move(places.extract(places.begin()).value());
  } else {
    path = {1, ++threads_};
    if (step.kind == StepKind::kModel) path.push_back(1);
  }
  taken_[path] = std::move(wanted);
  return path;
}

void StepPlaces::claim(const StepPath& path) {
  claimed_.insert(path);
  const Step* call = log_.current(path, StepKind::kTool);
  if (const auto calls = call != nullptr ? earlier_calls_.find(call->began.name) : earlier_calls_.end();
      calls != earlier_calls_.end()) {
    calls->second.erase(path);
  }
}

void StepPlaces::release(const StepPath& path) {
  claimed_.erase(path);
  if (auto taken = taken_.extract(path)) free_[taken.mapped()].insert(path);
}

void StepPlaces::offer_calls(const Step& answer) {
  StepPath path = answer.began.path;
  path.push_back(0);
  for (const RequestedCall& call : answer.end.answer->calls) {
    ++path.back();
    const StepBegan asked{.kind = StepKind::kTool,
                          .agent = answer.began.agent,
                          .name = call.name,
                          .fingerprint = fingerprint_of_arguments(arguments_of(call))};
    if (!taken_.contains(path)) free_[wanted_by(asked)].insert(path);
  }
}

// Threads that one life opened are different work. So is a conversation that this life is replaying beside
// it.
bool StepPlaces::coexists(const StepPath& path, const StepPath& other) const {
  const auto life = lives_.find(path[1]);
  return (life != lives_.end() && life->second == lives_.at(other[1])) ||
         (has_answer(path) && is_claimed({1, other[1], 1}));
}

StepNumber StepPlaces::earlier_form_of(const StepBegan& call) const {
  const auto calls = earlier_calls_.find(call.name);
  if (call.kind != StepKind::kTool || calls == earlier_calls_.end()) return kNoStep;
  const std::string& arguments = call.fingerprint.front().digest;
  StepNumber other_arguments = kNoStep;
  for (const auto& [path, number] : calls->second) {
    const LedgerEntry& entry = *log_.ledger().find(number);
    if (path == call.path && !entry.orphaned && entry.state != EffectState::kNone) return kNoStep;
    if (entry.left_over() && entry.arguments == arguments) return kNoStep;
    if (entry.orphaned || entry.state == EffectState::kNone || entry.holder > recorded_steps_ ||
        coexists(call.path, path)) {
      continue;
    }
    if (entry.arguments == arguments) return entry.holder;
    const bool has_other_key = !entry.key.empty() && !call.key.empty() && entry.key != call.key;
    if (!has_other_key && other_arguments == kNoStep) other_arguments = entry.holder;
  }
  return call.effect == ToolEffect::kRead ? kNoStep : other_arguments;
}

std::vector<StepNumber> StepPlaces::unclaimed() const {
  std::vector<StepNumber> numbers;
  for (StepNumber number = 1; number <= recorded_steps_; ++number) {
    const Step& step = log_.step(number);
    const bool is_current = log_.current(step.began.path, step.began.kind) == &step;
    if (is_current && step.began.hosted && !is_claimed(step.began.path)) numbers.push_back(number);
  }
  return numbers;
}

const Step* StepPlaces::first_new_opening() const {
  for (std::uint32_t thread = recorded_threads_ + 1; thread <= threads_; ++thread) {
    if (const Step* opening = log_.current({1, thread, 1}, StepKind::kModel)) return opening;
  }
  return nullptr;
}

}  // namespace perdure
