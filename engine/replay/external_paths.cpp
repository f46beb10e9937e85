#include "engine/replay/external_paths.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "engine/replay/fingerprint.hpp"
#include "engine/replay/matching.hpp"
#include "engine/replay/supersede.hpp"

namespace perdure {
namespace {

std::string wanted_by(const StepBegan& step) {
  std::string wanted = step.kind() == StepKind::kModel ? "" : to_json(JsonArray{step.agent, step.name});
  for (const FingerprintPart& part : step.fingerprint) wanted += part.digest;
  return wanted;
}

// It acted or may have, and its step has not been withdrawn.
bool still_stands(const LedgerEntry& entry) { return !entry.orphaned && entry.state != EffectState::kNone; }

const SleepWait* sleep_of(const StepBegan& step) {
  return step.wait() != nullptr ? step.wait()->as<SleepWait>() : nullptr;
}

// Empty for a bare length. A pause between two polls must not pass for the three days that follow them.
std::string kind_of_sleep(const StepBegan& step, const SleepWait& sleep) {
  return step.name != kUnnamedSleep || sleep.until ? to_json(JsonArray{step.agent, step.name}) : "";
}

}  // namespace

std::string agent_within(const StepBegan& step) {
  return fmt::format("{} at {}", step.name, step.path.text());
}

ExternalPaths::ExternalPaths(const StepLog& log)
    : log_(log), recorded_steps_(static_cast<StepNumber>(log.steps().size())) {
  StepNumber incarnation = kNoStep;
  for (const Step& step : log.steps()) {
    if (!step.began.external) {
      incarnation = step.number;
      continue;
    }
    const StepPath& path = step.began.path;
    branches_ = recorded_branches_ = std::max(branches_, path.branch());
    incarnations_.emplace(path.branch(), incarnation);
    if (step.began.wait() != nullptr && &step == log.current(path, StepKind::kTool)) {
      waits_by_[step.began.agent].push_back(path);
      if (const SleepWait* sleep = sleep_of(step.began))
        sleeps_[kind_of_sleep(step.began, *sleep)].insert(path);
    }
    if (&step != first_asked_at(path)) continue;
    if (path.opens_branch()) free_[wanted_by(step.began)].insert(path);
    if (step.began.kind() == StepKind::kModel && step.end.failure &&
        step.end.failure->type != errors::kWorkerLost)
      broken_off_.insert(path.branch());
  }
  for (const Step& step : log.steps()) {
    if (waits_by_.empty()) break;
    if (step.began.kind() == StepKind::kTool && !step.began.acts() && !step.began.is_models_call() &&
        !step.superseded && step.replays())
      finished_reads_.insert(agent_within(step.began));
  }
  for (const auto& [number, entry] : log.ledger().entries()) {
    const Step& holder = log.step(entry.holder);
    if (holder.began.external) earlier_calls_[entry.tool].emplace(holder.began.path, number);
  }
}

Result<StepPath> ExternalPaths::below_parent(StepKind kind, StepNumber parent, std::uint32_t call) const {
  const auto wrong = [&](std::string_view why) {
    return Error{errors::kConflict, fmt::format("step {} cannot be the parent: {}", parent, why)};
  };
  if (parent > log_.steps().size()) return wrong("there is no such step");
  const Step& above = log_.step(parent);
  if (above.superseded || !is_claimed(above.began.path)) return wrong("this process was not given it");
  StepPath path;
  if (kind == StepKind::kModel && above.began.kind() == StepKind::kAgent) {
    path = above.began.path.turn(1);
  } else if (!above.end.answer) {
    return wrong("it holds no answer of a model");
  } else if (kind == StepKind::kModel) {
    path = above.began.path.next();
  } else if (call >= 1 && call <= above.end.answer->calls.size()) {
    path = above.began.path.call(call);
  } else {
    return wrong(fmt::format("its answer has no call {}", call));
  }
  // The branch counts as a call too.
  if (path.nesting() > Limits::kAgentNesting + 1)
    return wrong(fmt::format("agents nest at most {} deep", Limits::kAgentNesting));
  return path;
}

StepPath ExternalPaths::take_free(const StepBegan& step) {
  std::string wanted = wanted_by(step);
  std::set<StepPath>& paths = free_[wanted];
  std::erase_if(paths, [&](const StepPath& path) {
    return path.comes_from_answer() && log_.current(path.answer(), StepKind::kModel) == nullptr;
  });
  // Several answers may ask for one call, and the process acts on whichever comes first.
  auto best = paths.end();
  for (auto at = paths.begin(); at != paths.end(); ++at) {
    const Step* recorded = first_asked_at(*at);
    if (recorded != nullptr && keys_differ(recorded->began.key(), step.key())) continue;
    if (recorded != nullptr || best == paths.end()) best = at;
    if (recorded != nullptr) break;
  }
  StepPath path;
  if (best != paths.end()) {
    path = std::move(paths.extract(best).value());
  } else {
    path = StepPath::of_branch(++branches_);
    if (step.kind() == StepKind::kModel) path = path.turn(1);
  }
  taken_[path] = std::move(wanted);
  return path;
}

bool ExternalPaths::is_new_work(const StepPath& path) const {
  return path.branch() > recorded_branches_ && !path.comes_from_answer() && !is_conversing(path.branch());
}

const WaitTarget* ExternalPaths::earlier_sleep(const StepBegan& step, const SleepWait& sleep) const {
  const auto sleeps = sleeps_.find(kind_of_sleep(step, sleep));
  if (sleeps == sleeps_.end() || sleeps->first.empty() || has_free(step)) return nullptr;
  for (const StepPath& path : sleeps->second) {
    if (const Step* recorded = log_.current(path, StepKind::kTool)) return recorded->began.wait();
  }
  return nullptr;
}

bool ExternalPaths::sleeps_in_vain(const StepBegan& step) const {
  constexpr std::size_t kIncarnations = 10;
  if (step.name != kUnnamedSleep || has_free(step)) return false;
  std::set<std::string> lengths;
  bool has_slept = false;  // In the incarnation that the search has come to.
  for (const Step& earlier : std::views::reverse(log_.steps())) {
    const StepBegan& began = earlier.began;
    if (!began.external) has_slept = false;
    // A read that has a sleep inside it is begun again at each start.
    if (!began.external || (began.kind() == StepKind::kTool && !began.acts() && !earlier.replays())) continue;
    if (sleep_of(began) == nullptr || earlier.superseded || is_claimed(began.path) ||
        std::exchange(has_slept, true) || !lengths.insert(wanted_by(began)).second)
      return false;
    if (lengths.size() == kIncarnations) return true;
  }
  return false;
}

bool ExternalPaths::has_lookalike(const StepBegan& step, const std::string& context) {
  return contexts_.try_emplace(wanted_by(step).append(step.key()), context).first->second != context;
}

void ExternalPaths::claim(const StepPath& path) {
  claimed_.insert(path);
  const Step* call = log_.current(path, StepKind::kTool);
  if (call == nullptr) return;
  if (const auto calls = earlier_calls_.find(call->began.tool_id()); calls != earlier_calls_.end())
    calls->second.erase(path);
  if (const SleepWait* sleep = sleep_of(call->began)) sleeps_[kind_of_sleep(call->began, *sleep)].erase(path);
  if (waits_by_.empty() || !call->replays()) return;
  if (auto inside = waits_by_.extract(agent_within(call->began))) {
    for (const StepPath& wait : inside.mapped()) claim(wait);
  }
}

void ExternalPaths::release(const StepPath& path) {
  claimed_.erase(path);
  if (auto taken = taken_.extract(path)) free_[taken.mapped()].insert(path);
}

void ExternalPaths::release_below(const StepPath& agent) {
  const auto first = claimed_.upper_bound(agent);
  claimed_.erase(first, std::find_if_not(first, claimed_.end(),
                                         [&](const StepPath& path) { return path.is_within(agent); }));
}

void ExternalPaths::offer_calls(const Step& answer) {
  std::uint32_t position = 0;
  for (const RequestedCall& call : answer.end.answer->calls) {
    const StepBegan asked{.path = answer.began.path.call(++position),
                          .agent = answer.began.agent,
                          .name = call.name,
                          .fingerprint = fingerprint_of_arguments(arguments_of(call)),
                          .details = ToolStep()};
    if (!taken_.contains(asked.path)) free_[wanted_by(asked)].insert(asked.path);
  }
}

// A call that failed, or has a repeat permit, is not left over once it is withdrawn. It must not hide one
// that would be, so the search goes on past it.
bool ExternalPaths::withdraw_earlier_forms(Decision& decision, Task& task, const StepRequest& request) const {
  if (request.step.only_waits()) {
    const Step* stranded = stranded_signal(request.step, task.attempts);
    if (stranded != nullptr && request.patient) return false;
    if (stranded != nullptr) supersede(decision, task, {stranded->number}, SupersedeCause::kUnasked);
    return true;
  }
  while (const LedgerEntry* earlier = earlier_form_of(request.step)) {
    const Step& holder = log_.step(earlier->holder);
    if (request.patient && holder.began.fingerprint != request.step.fingerprint) return false;
    std::vector<StepNumber> steps{holder.number};
    // The call has used its approval, which must not let it act again.
    if (const Step* approval = log_.current(holder.began.path, StepKind::kApproval))
      steps.push_back(approval->number);
    supersede(decision, task, std::move(steps), SupersedeCause::kUnasked);
    if (earlier->left_over()) break;
  }
  return true;
}

void ExternalPaths::withdraw_unclaimed(Decision& decision, Task& task) const {
  std::vector<StepNumber> unclaimed;
  for (StepNumber number = 1; number <= recorded_steps_; ++number) {
    const Step& step = log_.step(number);
    const bool is_current = log_.current(step.began.path, step.began.kind()) == &step;
    if (is_current && step.began.external && !is_claimed(step.began.path)) unclaimed.push_back(number);
  }
  // If a new conversation has replaced an old one, the journal says what changed.
  const Step* opening = first_new_opening();
  std::vector<std::string> parts;
  if (!unclaimed.empty() && opening != nullptr &&
      log_.step(unclaimed.front()).began.kind() == StepKind::kModel)
    parts = differing_parts(log_.step(unclaimed.front()), opening->began);
  const SupersedeCause cause = parts.empty() ? SupersedeCause::kUnasked : SupersedeCause::kDiverged;
  supersede(decision, task, std::move(unclaimed), cause, std::move(parts));
}

// An approval has the arguments that the process gave, where its call may have a person's.
const Step* ExternalPaths::first_asked_at(const StepPath& path) const {
  const Step* approval = log_.current(path, StepKind::kApproval);
  return approval != nullptr ? approval : log_.current(path, StepKind::kTool);
}

bool ExternalPaths::has_free(const StepBegan& step) const {
  const auto paths = free_.find(wanted_by(step));
  return paths != free_.end() && !paths->second.empty();
}

bool ExternalPaths::is_conversing(std::uint32_t branch) const {
  return is_claimed(StepPath::of_branch(branch).turn(1));
}

// Whether the two are known to be different work. Branches that one incarnation opened are, unless the later
// one may have been a fallback. So is a conversation that this incarnation is replaying beside the call's
// own.
bool ExternalPaths::coexists(const StepPath& path, const StepPath& other) const {
  const auto opener = incarnations_.find(path.branch());
  const bool has_same_opener =
      opener != incarnations_.end() && opener->second == incarnations_.at(other.branch());
  return (has_same_opener && (path.branch() == other.branch() || !broken_off_.contains(path.branch()))) ||
         (path.comes_from_answer() && is_conversing(other.branch()));
}

// An equal call in another branch is taken for this one, which can do no harm: if both are wanted, the other
// is then made. Only a conversation's own calls, and those that a person was asked about, are known to be
// two.
bool ExternalPaths::is_known_twin(const StepPath& path, const StepPath& other) const {
  return path.branch() == other.branch() || (log_.current(path, StepKind::kApproval) != nullptr &&
                                             log_.current(path, StepKind::kTool) == nullptr);
}

// A call that an earlier incarnation made and this one has not come to, which the new call equals or may be a
// changed form of. An equal one comes first.
const LedgerEntry* ExternalPaths::earlier_form_of(const StepBegan& call) const {
  const auto calls = earlier_calls_.find(call.tool_id());
  if (call.kind() != StepKind::kTool || calls == earlier_calls_.end()) return nullptr;
  for (auto [own, end] = calls->second.equal_range(call.path); own != end; ++own) {
    if (still_stands(*log_.ledger().find(own->second))) return nullptr;
  }
  const CallIdentity identity = identity_of(call);
  const LedgerEntry* equal = nullptr;
  const LedgerEntry* changed = nullptr;
  for (const auto& [path, number] : calls->second) {
    const LedgerEntry& entry = *log_.ledger().find(number);
    const Likeness like = likeness(identity, entry.arguments, entry.key);
    const bool is_equal = like == Likeness::kEqual;
    if (is_equal && entry.left_over()) return nullptr;
    if (like == Likeness::kUnrelated || !still_stands(entry) || entry.holder > recorded_steps_) continue;
    if (coexists(call.path, path) && (!is_equal || is_known_twin(call.path, path))) continue;
    const LedgerEntry*& found = is_equal ? equal : changed;
    if (found == nullptr) found = &entry;
  }
  return equal != nullptr || !call.acts() ? equal : changed;
}

// A signal for this new wait that an earlier attempt took inside a call which is no longer made, as when an
// edit has changed the conversation. A finished read that no model asked for may be inside another that has
// replayed, so its signal stays with it.
const Step* ExternalPaths::stranded_signal(const StepBegan& wait, unsigned attempt) const {
  const auto calls = earlier_calls_.find(wait.tool_id());
  if (calls == earlier_calls_.end() || log_.current(wait.path, StepKind::kTool) != nullptr) return nullptr;
  for (const auto& call : calls->second) {
    const LedgerEntry& entry = *log_.ledger().find(call.second);
    if (entry.role != WaitRole::kSignal || entry.endpoint != wait.as<ToolStep>()->endpoint) continue;
    if (entry.left_over()) return nullptr;
    const Step& holder = log_.step(entry.holder);
    if (still_stands(entry) && holder.began.attempt < attempt &&
        !finished_reads_.contains(holder.began.agent))
      return &holder;
  }
  return nullptr;
}

const Step* ExternalPaths::first_new_opening() const {
  for (std::uint32_t branch = recorded_branches_ + 1; branch <= branches_; ++branch) {
    if (const Step* opening = log_.current(StepPath::of_branch(branch).turn(1), StepKind::kModel))
      return opening;
  }
  return nullptr;
}

}  // namespace perdure
