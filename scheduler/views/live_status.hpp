#pragma once

#include <map>
#include <string>
#include <utility>

#include "engine/state/run.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

// The part of a run's status that is not stored, and so is known only to the process that drives the run. It
// is small and points into nothing, so a side thread can show it with a copy of the run from the store.
class LiveStatus {
 public:
  LiveStatus() = default;
  LiveStatus(const Run& run, const Dispatcher& dispatcher);

  // Why the run has not been let in, or "".
  const std::string& reason() const { return reason_; }
  // Why a task that is queued or running does not move, or "".
  std::string reason_for(const Task& task) const;
  Usage saved_by(const Task& task) const;

 private:
  struct AttemptStatus {
    std::string reason;
    Usage saved;
  };
  using DefinitionKey = std::pair<std::size_t, std::string>;

  static DefinitionKey key_of(const Task& task) { return {task.definition->number, task.def->id}; }

  std::string reason_;
  std::map<TaskNumber, AttemptStatus> attempts_;
  std::map<DefinitionKey, std::string> queued_;  // Tasks with one definition wait for the same slots.
};

}  // namespace perdure
