#pragma once

#include <functional>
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
};
constexpr auto names_of(EffectState) { return names("in_flight", "done", "none", "unknown", "failed"); }

// One call that is not a read, through all its resends and reuses.
struct LedgerEntry {
  StepNumber first = kNoStep;   // Names the entry, and gives its idempotency key.
  StepNumber holder = kNoStep;  // The latest step that stands for it.
  std::string tool;
  std::string latest_tool;  // Its holder's, which differs after a rename.
  std::string arguments;    // A digest.
  std::string endpoint;
  std::string key;
  EffectState state = EffectState::kInFlight;
  std::shared_ptr<const ToolResult> result;
  bool in_doubt = false;  // Some send of it had an unknown outcome, and nothing has settled that.
  std::optional<OwnFailure> own_failure;  // Of any send, until one succeeds.
  // Its error replays for a program, and is all that keeps the program from making the call again.
  bool guards_program = false;
  bool orphaned = false;  // Its holder was superseded.
  bool retired = false;

  // It acted or may have, and no current step accounts for it.
  bool left_over() const {
    return orphaned && !retired &&
           (state == EffectState::kDone || state == EffectState::kUnknown ||
            (state == EffectState::kFailed && guards_program));
  }
};

// A call without a key may be one that was given a key later.
inline bool keys_differ(std::string_view one, std::string_view other) {
  return !one.empty() && !other.empty() && one != other;
}

// How a new call is compared with the ledger.
struct CallIdentity {
  std::string tool;
  std::string_view arguments;
  std::string_view endpoint;
  std::string_view key;
  // Whether a tool is still defined. One that is not, and had this call's endpoint, was renamed to it.
  const std::function<bool(std::string_view)>& is_defined;
  const std::set<StepNumber>& taken;  // Left-over entries that other calls are about to resend.
};

// A task's side effects. Entries are never removed.
class Ledger {
 public:
  void on_began(const Step& step);
  // `settled_by_person` tells `resolve --not-ran` from a resend that could not leave.
  void on_finished(const Step& step, bool settled_by_person);
  void on_superseded(const Step& step, SupersedeCause cause);
  void set_retired(StepNumber entry, bool retired);

  const LedgerEntry* find(StepNumber entry) const;
  const std::map<StepNumber, LedgerEntry>& entries() const { return entries_; }
  // The oldest left-over call of the same tool with equal arguments that can be reused or resent, and is not
  // taken, or null.
  const LedgerEntry* equal_left_over(const CallIdentity& call) const { return search(call, true); }
  // A left-over call of the same tool, unless it has another key, or null.
  const LedgerEntry* any_left_over(const CallIdentity& call) const { return search(call, false); }

  // The latest call of the tool with these arguments that acted, may have, or is acting now, or null.
  const LedgerEntry* latest_equal(const CallIdentity& call) const;
  // A call of the tool that broke off, unless it has another key or the model has since had another try.
  const LedgerEntry* broken_off(const CallIdentity& call) const;

  // The calls of the tool with this key, oldest first.
  std::vector<const LedgerEntry*> with_key(const std::string& tool, const std::string& key) const;

 private:
  const LedgerEntry* search(const CallIdentity& call, bool equal_arguments) const;
  // The tool's name, and then those that it had before a rename.
  std::vector<std::string_view> known_names(const CallIdentity& call) const;
  LedgerEntry* held_by(const Step& step);
  void reindex(const LedgerEntry& entry);

  std::map<StepNumber, LedgerEntry> entries_;
  ByName<std::set<std::pair<std::string_view, StepNumber>>> left_over_;         // By tool, then arguments.
  std::multimap<std::pair<std::string, std::string>, StepNumber> keyed_;        // By tool and key.
  std::set<std::tuple<std::string_view, std::string_view, StepNumber>> acted_;  // By tool and arguments.
  ByName<std::set<StepNumber>> broken_off_;                                     // By tool.
  ByName<ByName<StepNumber>> latest_calls_;                                     // By endpoint, then tool.
};

}  // namespace perdure
