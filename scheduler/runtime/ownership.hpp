#pragma once

#include <functional>
#include <optional>
#include <string>

#include "scheduler/coordination/coordinator.hpp"
#include "scheduler/runtime/dispatcher.hpp"
#include "scheduler/runtime/live_run.hpp"

namespace perdure {

// Decides which runs this process drives. With a data folder that is all of them. In a shared store it is
// those that it has the lock of and room for, and it offers the others to the daemons.
class Ownership {
 public:
  // Gives the number as of now: what was counted, and the runs that this process has created since.
  using Count = std::function<std::size_t()>;

  Ownership(const Store& store, Commits& commits, SideWork& side, Coordinator& coordinator,
            const Dispatcher& dispatcher)
      : store_(store), commits_(commits), side_(side), coordinator_(coordinator), dispatcher_(dispatcher) {}

  // Keeps other processes from the run, which need not exist. errors::kConflict if one of them has it.
  void reserve(std::string_view id, std::function<void(Result<LockPtr>)> done);
  void take_new(LiveRun& live, const RunCreated& origin);
  void give_up(LiveRun& live);

  // Makes this a daemon of a shared store. Any other process drives runs only while there is none.
  void set_capacity(std::size_t runs) { capacity_ = runs; }
  void stop_taking_runs() { is_draining_ = true; }
  // Whether it would drive one more run of this lane. It keeps one of each waiting to be admitted.
  bool has_room_in(const std::string& lane) const;
  bool takes_on(const LiveRun& live) const;

  // A new run must not overtake those that this daemon has offered. So it is offered too, until a look that
  // began after `offers_made()` has found nothing on offer outside `except_lanes`.
  std::uint64_t offers_made() const { return offers_made_; }
  void forget_backlogs(std::uint64_t offers_made, const std::vector<std::string>& except_lanes);

  // Those that are queued or running in any process, of one DAG or of all.
  void count_unfinished(const std::optional<std::string>& dag, std::function<void(Result<Count>)> done);

 private:
  void note_backlog(const std::string& lane);

  const Store& store_;
  Commits& commits_;
  SideWork& side_;
  Coordinator& coordinator_;
  const Dispatcher& dispatcher_;
  std::optional<std::size_t> capacity_;
  bool is_draining_ = false;
  ByName<std::uint64_t> backlogs_;  // By lane, the number of the latest offer.
  std::uint64_t offers_made_ = 0;
  ByName<std::size_t> created_;  // By DAG, and under "" of all.
};

}  // namespace perdure
