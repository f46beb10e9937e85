#pragma once

// Fires `files` triggers. Every daemon looks, since a file server tells nobody of a change, and an event is a
// file's content, so it does not matter who finds a file or how often. A paused DAG's files are left where
// they are.

#include <map>
#include <memory>
#include <string>

#include "scheduler/services/triggers/intake.hpp"

namespace perdure {

class FileTriggers {
 public:
  FileTriggers(Runtime& runtime, const Timetable& timetable, TriggerIntake& intake, Deliveries& deliveries);
  FileTriggers(const FileTriggers&) = delete;
  FileTriggers& operator=(const FileTriggers&) = delete;
  ~FileTriggers();

  // The DAG is new or has changed, or with null is gone.
  void set_dag(const std::string& id, const std::shared_ptr<const Dag>& dag);

 private:
  struct Watch;
  struct Batch;
  using WatchPtr = std::shared_ptr<Watch>;

  void look_after(const WatchPtr& watch, Duration wait);
  void look(const WatchPtr& watch);
  void fire_next(const WatchPtr& watch, const std::shared_ptr<Batch>& batch);

  Runtime& runtime_;
  const Timetable& timetable_;
  TriggerIntake& intake_;
  Deliveries& deliveries_;
  std::multimap<std::string, WatchPtr> watches_;  // By DAG.
  std::unique_ptr<SideWork> threads_;             // Its own, since a file can take minutes to read.
};

}  // namespace perdure
