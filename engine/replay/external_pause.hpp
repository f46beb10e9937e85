#pragma once

// The built-in agent waits when it is told to. A task's own process is expected to end and be started again
// later, but a script can ignore that: it may go on to the step after a refund that nobody has approved, and
// then exit with 0. So once any of its steps has been told to wait, the process begins no new work and cannot
// succeed. Only work that was already under way beside that step goes on, which includes the waits that it
// asked for at the same time.

#include <set>

#include "engine/state/run.hpp"

namespace perdure {

// For one incarnation of the process.
class ExternalPause {
 public:
  // The step at the path is told to wait.
  void note_wait(const Run& run, const Task& task, const StepPath& path);
  // It has been asked for again, and need not wait for a person any more.
  void note_admitted(const StepPath& path);
  // A step was turned away for good, so the process is to be ended.
  void note_stop() { was_stopped_ = true; }

  bool was_stopped() const { return was_stopped_; }
  // Whether a step must be turned away. `is_new_work` is what ExternalPaths says of its path.
  bool bars(const StepPath& path, bool is_new_work) const;
  // Whether the process has been kept from any of its work.
  bool has_begun() const { return was_stopped_ || !questions_.empty() || !blocked_.empty(); }
  // Whether it waits for people or events, and none of those waits has ended.
  bool is_unanswered(const Run& run, const Task& task) const;

 private:
  std::set<StepPath> questions_;  // The calls that a person is asked about, or that wait for an event.
  std::set<StepPath> blocked_;    // Those that come after such a call in its answer.
  bool was_stopped_ = false;
};

}  // namespace perdure
