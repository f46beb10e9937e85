#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "engine/state/run.hpp"
#include "journal/store.hpp"
#include "operators/event_loop.hpp"
#include "operators/operators.hpp"
#include "scheduler/coordination/coordinator.hpp"
#include "scheduler/runtime/model_requests.hpp"
#include "scheduler/runtime/run_summary.hpp"

namespace perdure {

class ForkSources;

// A run that this process owns, with the runtime's bookkeeping for it.
struct LiveRun : std::enable_shared_from_this<LiveRun> {
  explicit LiveRun(std::string id) : run(std::move(id)) {}

  struct Call {
    Operators::CallId id = 0;  // 0 unless the operators have it.
    ModelRequests::Handle request;
    EventLoop::TimerId kill_timer = 0;
  };

  // What the runtime keeps for a task only while the task is under way.
  struct Activity {
    std::uint64_t last_sequence = 0;  // Its steps stay loaded until this record is on disk.
    EventLoop::TimerId timer = 0;
    unsigned loads = 0;        // Of its steps, under way.
    bool is_starting = false;  // It has its slots, and starts when its steps are loaded.
  };

  // Something to do once these tasks have stopped. Until then the run starts nothing.
  struct Barrier {
    std::vector<Task*> tasks;
    std::function<void()> then;
  };

  Run run;
  LockPtr ownership;
  ChainHead head;
  // Set while appends are sealed by the committer, and only it may use this. `head` then lacks their hash.
  std::shared_ptr<ChainHead> deferred_head;
  RunSummary summary;                    // As last submitted.
  bool is_listed_without_place = false;  // Run::lacks_place, as the summary has it.
  std::size_t unfinished_commits = 0;
  std::uint64_t committed_sequence = 0;
  std::size_t loads = 0;     // Of steps, under way.
  std::size_t keepers = 0;   // See Runtime::keep_loaded().
  bool is_driven = false;    // If not, it is loaded only to be changed, and starts nothing.
  bool is_settling = false;  // So many tasks have moved that settle() goes on in the loop's next turn.

  unsigned backfill_runs = 0;  // As in RunCreated, but also for a run that a backfill cleared.
  std::optional<Timestamp> deadline;
  EventLoop::TimerId deadline_timer = 0;
  std::map<TaskNumber, Activity> activities;
  std::map<std::pair<TaskNumber, StepNumber>, Call> calls;
  std::vector<Barrier> barriers;
  std::shared_ptr<ForkSources> sources;  // Of a fork, from when its first task starts.
};

// What is left in memory of a dormant run, beside its slots in the dispatcher.
struct DormantRun {
  std::string dag;
  LockPtr ownership;
  unsigned backfill_runs = 0;
};

}  // namespace perdure
