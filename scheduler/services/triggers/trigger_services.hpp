#pragma once

#include "scheduler/services/triggers/file_triggers.hpp"
#include "scheduler/services/triggers/run_endings.hpp"
#include "scheduler/services/triggers/webhooks.hpp"

namespace perdure {

// Builds the parts that fire triggers, and tells them of the folder's DAGs. Every process notes the endings
// of runs, and only a daemon fires anything.
class TriggerServices {
 public:
  TriggerServices(Runtime& runtime, const HostMode& mode, RequestReads& reads, Executor& executor,
                  Catalog& catalog, Timetable& timetable, Jobs& jobs, Turns& turns, Signals& signals);

  // Before the loop runs.
  Result<void> load() { return endings_.load(); }
  // Makes this a daemon's, before the catalog has any DAG. `on_error` hears of events that could not be used.
  void start(std::function<void(const Error&)> on_error);

  Webhooks& webhooks() { return webhooks_; }
  HeldEvents& held_events() { return held_; }

 private:
  void set_dag(const std::string& id, const std::shared_ptr<const Dag>& dag);

  Timetable& timetable_;
  std::unique_ptr<SideWork> threads_;
  Deliveries deliveries_;
  HeldEvents held_;
  TriggerIntake intake_;
  Webhooks webhooks_;
  RunEndings endings_;
  FileTriggers files_;
  bool is_started_ = false;
};

}  // namespace perdure
