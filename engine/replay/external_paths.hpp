#pragma once

// The built-in agent knows each step's path. A task's own process does not: it only says what it wants to do,
// and after a restart it may say so in another order, or leave things out. This finds the path of each such
// *external* step, so that the rules of replay can treat it as any other.
//
// A step with a parent stands where the built-in agent would put it: at a call of that answer, or at the next
// turn. A step without one takes the first of these that this incarnation of the process has not yet used:
//   1. the path of a recorded step that asked for just the same, unless that had another key;
//   2. a call, in an answer that the gateway gave the process, that asks for just the same;
//   3. a new branch.
//
// A changed request thus gets a new path, and does not displace the old step as it would for the built-in
// agent. So before a call is admitted, an earlier incarnation's call that it may be a changed form of is
// withdrawn. That one is then left over, and the ledger's rules decide (matching.hpp).
//
// Waits add two rules. A sleep until "tomorrow at nine" asks for a later time at each start, and would never
// end, so a sleep that has a name or a time and no equal is taken for the next recorded one of its kind. And
// the code in a step does not run once that step replays, so a wait inside one belongs to it, or else the
// next equal wait would get its result.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/replay/protocol.hpp"

namespace perdure {

inline constexpr std::string_view kUnnamedSleep = "sleep";

// The `agent` of the waits inside this step.
std::string agent_within(const StepBegan& step);

// It lasts from one start of the process to its end, which is an *incarnation*. The log outlives it.
class ExternalPaths {
 public:
  explicit ExternalPaths(const StepLog& log);

  // The path of a step with a parent, which this incarnation must have been given. `call` is the position of
  // a tool's or agent's step in the parent's answer.
  Result<StepPath> below_parent(StepKind kind, StepNumber parent, std::uint32_t call) const;
  // The path of a step without one. No other step gets it until release().
  StepPath take_free(const StepBegan& step);
  // Whether it starts work that neither this incarnation nor an earlier one had under way.
  bool is_new_work(const StepPath& path) const;

  // The recorded sleep that this one is to be taken for although they differ, or null.
  const WaitTarget* earlier_sleep(const StepBegan& step, const SleepWait& sleep) const;
  // Whether each of the last incarnations did nothing but sleep, for a length that none asked for again.
  bool sleeps_in_vain(const StepBegan& step) const;

  // Whether this incarnation has begun an equal step in another context. They are then different work, which
  // a later one could tell apart only by their order.
  bool has_lookalike(const StepBegan& step, const std::string& context);

  // A path is claimed once this incarnation has begun its step.
  bool is_claimed(const StepPath& path) const { return claimed_.contains(path); }
  void claim(const StepPath& path);
  // The process has nothing from the step, so the same request may come again and take its path.
  void release(const StepPath& path);
  // An agent starts again from its top, so its steps may be asked for again.
  void release_below(const StepPath& agent);
  // Lets steps without a parent stand for the calls of this answer.
  void offer_calls(const Step& answer);

  // To be called before the request is admitted. Returns false if it is patient and has to be made again,
  // since the process may yet ask for the earlier call as it was.
  bool withdraw_earlier_forms(Decision& decision, Task& task, const StepRequest& request) const;
  // The process has succeeded, so the recorded steps that it did not ask for are no part of its work.
  void withdraw_unclaimed(Decision& decision, Task& task) const;

 private:
  const Step* first_asked_at(const StepPath& path) const;
  bool has_free(const StepBegan& step) const;
  bool is_conversing(std::uint32_t branch) const;
  bool coexists(const StepPath& path, const StepPath& other) const;
  bool is_known_twin(const StepPath& path, const StepPath& other) const;
  const LedgerEntry* earlier_form_of(const StepBegan& call) const;
  const Step* stranded_signal(const StepBegan& wait, unsigned attempt) const;
  const Step* first_new_opening() const;

  const StepLog& log_;
  StepNumber recorded_steps_ = 0;
  std::uint32_t recorded_branches_ = 0;
  std::uint32_t branches_ = 0;
  // By recorded branch: the step of the process that opened it.
  std::map<std::uint32_t, StepNumber> incarnations_;
  // The recorded branches whose model failed, so that later ones may be their fallbacks.
  std::set<std::uint32_t> broken_off_;
  ByName<std::set<StepPath>> free_;        // By what a step must ask for to take the path.
  std::map<StepPath, std::string> taken_;  // From `free_`.
  std::set<StepPath> claimed_;
  ByName<std::string> contexts_;            // Of the first of each set of equal steps.
  ByName<std::set<StepPath>> sleeps_;       // Those not claimed that may stand for another, by kind.
  ByName<std::vector<StepPath>> waits_by_;  // The recorded ones, by their `agent`.
  std::set<std::string> finished_reads_;    // As agent_within() names them, less a model's calls.
  // The ledger's entries whose paths have not been claimed.
  std::map<ToolId, std::multimap<StepPath, StepNumber>> earlier_calls_;
};

}  // namespace perdure
