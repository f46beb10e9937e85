#include "engine/workers/external_paths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/replay/fingerprint.hpp"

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
    if (&step != first_asked_at(path)) continue;
    if (opens_thread(path)) free_[wanted_by(step.began)].insert(path);
    if (step.began.kind == StepKind::kModel && step.end.failure &&
        step.end.failure->type != errors::kWorkerLost)
      broken_off_.insert(path[1]);
  }
  for (const auto& [number, entry] : log.ledger().entries()) {
    const Step& holder = log.step(entry.holder);
    if (holder.began.hosted) earlier_calls_[entry.tool].emplace(holder.began.path, number);
  }
}

Result<StepPath> StepPlaces::below_parent(const ExternalStep& step) const {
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
  // Several answers may ask for one call, and the process acts on whichever comes first.
  auto best = places.end();
  for (auto place = places.begin(); place != places.end(); ++place) {
    const Step* recorded = first_asked_at(*place);
    if (recorded != nullptr && keys_differ(recorded->began.key, step.key)) continue;
    if (recorded != nullptr || best == places.end()) best = place;
    if (recorded != nullptr) break;
  }
  StepPath path;
  if (best != places.end()) {
    path = std::move(places.extract(best).value());
  } else {
    path = {1, ++threads_};
    if (step.kind == StepKind::kModel) path.push_back(1);
  }
  taken_[path] = std::move(wanted);
  return path;
}

bool StepPlaces::has_lookalike(const StepBegan& step, const std::string& context) {
  return contexts_.try_emplace(wanted_by(step) + step.key, context).first->second != context;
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

void StepPlaces::release_below(const StepPath& agent) {
  const auto first = claimed_.upper_bound(agent);
  claimed_.erase(first, std::find_if_not(first, claimed_.end(),
                                         [&](const StepPath& path) { return is_within(path, agent); }));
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

// An approval has the arguments that the process gave, where its call may have a person's.
const Step* StepPlaces::first_asked_at(const StepPath& path) const {
  const Step* approval = log_.current(path, StepKind::kApproval);
  return approval != nullptr ? approval : log_.current(path, StepKind::kTool);
}

// Threads that one life opened are different work, unless the later one was a fallback. So is a conversation
// that this life is replaying beside it.
bool StepPlaces::coexists(const StepPath& path, const StepPath& other) const {
  const auto life = lives_.find(path[1]);
  const bool is_of_same_life = life != lives_.end() && life->second == lives_.at(other[1]);
  return (is_of_same_life && (path[1] == other[1] || !broken_off_.contains(path[1]))) ||
         (has_answer(path) && is_claimed({1, other[1], 1}));
}

// An equal call in another thread is taken for this one, which can do no harm: if both are wanted, the other
// is then made. Only a conversation's own calls, and those that a person was asked about, are known to be
// two.
bool StepPlaces::is_known_twin(const StepPath& path, const StepPath& other) const {
  return path[1] == other[1] || (log_.current(path, StepKind::kApproval) != nullptr &&
                                 log_.current(path, StepKind::kTool) == nullptr);
}

StepNumber StepPlaces::earlier_form_of(const StepBegan& call) const {
  const auto calls = earlier_calls_.find(call.name);
  if (call.kind != StepKind::kTool || calls == earlier_calls_.end()) return kNoStep;
  const auto stands = [](const LedgerEntry& entry) {
    return !entry.orphaned && entry.state != EffectState::kNone;
  };
  for (auto [own, end] = calls->second.equal_range(call.path); own != end; ++own) {
    if (stands(*log_.ledger().find(own->second))) return kNoStep;
  }
  StepNumber equal = kNoStep;
  StepNumber changed = kNoStep;
  for (const auto& [path, number] : calls->second) {
    const LedgerEntry& entry = *log_.ledger().find(number);
    const bool has_other_key = keys_differ(entry.key, call.key);
    const bool has_same_arguments = entry.arguments == call.fingerprint.front().digest;
    const bool is_equal = has_same_arguments && !has_other_key;
    if (entry.left_over() && is_equal) return kNoStep;
    if (!stands(entry) || entry.holder > recorded_steps_) continue;
    if (coexists(call.path, path) && (!is_equal || is_known_twin(call.path, path))) continue;
    StepNumber& found = is_equal ? equal : changed;
    if (found == kNoStep && (has_same_arguments || !has_other_key)) found = entry.holder;
  }
  return equal != kNoStep || call.effect == ToolEffect::kRead ? equal : changed;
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
