#pragma once

// Where the steps of a task's own process stand in its journal.
//
// The process is step 1. A step without a parent opens a thread of its own, 1.N: a call stands there, and a
// conversation has its turns at 1.N.1, 1.N.2 and so on. Threads begin in any order, so a restarted process
// finds each one again by what opened it, and equal ones in turn.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/state/step_log.hpp"
#include "engine/workers/external_messages.hpp"

namespace perdure {

// It lasts for one life of the process.
class StepPlaces {
 public:
  explicit StepPlaces(const StepLog& log);

  // The path of a step with a parent, which this process must have been given.
  Result<StepPath> below_parent(const ExternalStep& step) const;
  // The path of a step without one: its recorded thread, the call of an answer that asks for just this, or a
  // new thread. It is held until release().
  StepPath take_free(const StepBegan& step);
  bool opens_new_thread(const StepPath& path) const {
    return path[1] > recorded_threads_ && !has_answer(path);
  }

  // Whether this life has begun an equal step in another context. They are then different work, which a later
  // life could tell apart only by their order.
  bool has_lookalike(const StepBegan& step, const std::string& context);

  bool is_claimed(const StepPath& path) const { return claimed_.contains(path); }
  void claim(const StepPath& path);
  // The process has nothing from the step, so the same request may come again and take its place.
  void release(const StepPath& path);
  // An agent starts again from its top, so its steps may be asked for again.
  void release_below(const StepPath& agent);
  // Lets steps without a parent stand for the calls of this answer.
  void offer_calls(const Step& answer);

  // A call that an earlier life made and this one has not come to, which the new call may be a changed form
  // of, or kNoStep. Once superseded it is left over, and the ledger's rules decide.
  StepNumber earlier_form_of(const StepBegan& call) const;
  // The current steps that this process did not ask for.
  std::vector<StepNumber> unclaimed() const;
  // The opening of the first conversation that is new in this life, or null.
  const Step* first_new_opening() const;

 private:
  static bool has_answer(const StepPath& path) { return path.size() > 3; }
  const Step* first_asked_at(const StepPath& path) const;
  bool coexists(const StepPath& path, const StepPath& other) const;
  bool is_known_twin(const StepPath& path, const StepPath& other) const;

  const StepLog& log_;
  StepNumber recorded_steps_ = 0;
  std::uint32_t recorded_threads_ = 0;
  std::uint32_t threads_ = 0;
  std::map<std::uint32_t, StepNumber> lives_;  // By recorded thread: the process's step when it was opened.
  std::set<std::uint32_t>
      broken_off_;                   // Recorded threads whose model failed, and that others may stand in for.
  ByName<std::set<StepPath>> free_;  // By what a step must ask for to take the place.
  std::map<StepPath, std::string> taken_;  // From `free_`.
  std::set<StepPath> claimed_;
  ByName<std::string> contexts_;  // Of the first of each set of equal steps.
  ByName<std::multimap<StepPath, StepNumber>>
      earlier_calls_;  // By tool: the ledger's entries not yet claimed.
};

}  // namespace perdure
