#pragma once

// Steps can be withdrawn, but what their calls did to the world cannot. So beside its steps a task has a
// ledger of its calls that are not reads. This only keeps and indexes them: engine/replay/matching.hpp says
// which of them a new call is taken for.

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/records/step.hpp"

namespace perdure {

// What is known of a call's effect on the world.
enum class EffectState : std::uint8_t {
  kInFlight,
  kDone,
  kNone,     // Something proves that it did not act.
  kUnknown,  // It has no result.
  kFailed,   // It reported an error of its own, and may have acted first.
  kUndone,
};
constexpr auto names_of(EffectState) {
  return names("in_flight", "done", "none", "unknown", "failed", "undone");
}

// How a call's wait bears on the world.
enum class WaitRole : std::uint8_t {
  kNone,
  kPassing,  // A sleep or a question, which leaves nothing behind.
  kSignal,   // It uses a signal up.
  kCallback,
  kChild,
};
WaitRole wait_role_of(const WaitTarget* wait);

// One call that is not a read, through all its resends and reuses.
struct LedgerEntry {
  StepNumber first = kNoStep;         // Names the entry, and gives its idempotency key.
  StepNumber holder = kNoStep;        // The latest step that stands for it.
  StepNumber live_send = kNoStep;     // The first of its sends since the last one that had an answer.
  StepNumber first_result = kNoStep;  // The first that its task went on from, since it was last undone.
  ToolId tool;
  ToolId latest_tool;     // Its holder's, which differs after a rename.
  std::string arguments;  // A digest.
  std::string endpoint;
  std::string key;
  EffectState state = EffectState::kInFlight;
  std::shared_ptr<const ToolResult> result;
  bool in_doubt = false;  // Some send of it had an unknown outcome, and nothing has settled that.
  std::optional<OwnFailure> own_failure;  // Of any send, until one succeeds.
  // Its error replays for a program, and is all that keeps the program from making the call again.
  bool guards_program = false;
  WaitRole role = WaitRole::kNone;
  // It has been sent, or its child asked for, and an event is to give its result. Its state is unknown
  // meanwhile, but it is not in doubt.
  bool awaits_event = false;
  bool orphaned = false;    // Its holder was superseded.
  bool has_permit = false;  // A person has permitted a repeat.
  bool is_being_undone = false;

  // It acted or may have, and has not been undone.
  bool may_stand() const { return state != EffectState::kNone && state != EffectState::kUndone; }
  // It acted or may have, and no current step accounts for it. A child run is found again even when it has
  // been undone, since it has its answers and may have kept some effects.
  bool left_over() const {
    return orphaned && !has_permit &&
           (state == EffectState::kDone || state == EffectState::kUnknown ||
            (state == EffectState::kFailed && (guards_program || role == WaitRole::kChild)) ||
            (state == EffectState::kUndone && role == WaitRole::kChild));
  }
};

// A call without a key may be one that was given a key later.
inline bool keys_differ(std::string_view one, std::string_view other) {
  return !one.empty() && !other.empty() && one != other;
}

// Entries are never removed.
class Ledger {
 public:
  using ByArguments = std::set<std::pair<std::string_view, StepNumber>>;

  void on_began(const Step& step);
  // `settled_by_person` tells `resolve --not-ran` from a resend that could not leave.
  void on_finished(const Step& step, bool settled_by_person);
  void on_superseded(const Step& step, SupersedeCause cause);
  void on_marked(const EffectMarked& marked);
  void set_permit(StepNumber entry, bool is_granted);

  const LedgerEntry* find(StepNumber entry) const;
  const std::map<StepNumber, LedgerEntry>& entries() const { return entries_; }
  // By the tool that first made each.
  const std::map<ToolId, ByArguments>& left_over() const { return left_over_; }
  // The tool's latest call with these arguments that acted, may have, or is acting now, or kNoStep.
  StepNumber latest_with_arguments(const ToolId& tool, std::string_view arguments) const;
  // The tool's calls that broke off, less those that the model has since followed with another call of it.
  const std::set<StepNumber>& broken_off(const ToolId& tool) const;
  // The tools that have sent to this command or URL, each with its latest call.
  const std::map<ToolId, StepNumber>& tools_with_endpoint(std::string_view endpoint) const;
  // Oldest first.
  std::vector<const LedgerEntry*> with_key(const ToolId& tool, const std::string& key) const;

 private:
  LedgerEntry* held_by(const Step& step);
  void reindex(const LedgerEntry& entry);

  std::map<StepNumber, LedgerEntry> entries_;
  std::map<ToolId, ByArguments> left_over_;
  std::multimap<std::pair<ToolId, std::string>, StepNumber> keyed_;
  std::set<std::tuple<std::string_view, std::string_view, StepNumber>> acted_;  // By tool and arguments.
  std::map<ToolId, std::set<StepNumber>> broken_off_;
  ByName<std::map<ToolId, StepNumber>> latest_calls_;  // By endpoint.
};

}  // namespace perdure
