#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

struct ExternalReply;

// Ends a call: after the grace period, or at once.
struct StopCall {
  bool at_once = false;
};

// Something for the runtime to do, once the records decided with it are on disk.
struct Effect {
  TaskNumber task = 0;
  StepNumber step = kNoStep;
  std::variant<ModelCall, ToolCall, StopCall, std::shared_ptr<const ExternalReply>> action;
};

// What the engine decided on one input. Each record is applied to the run as it is made, so the run is ahead
// of the store until they are committed, and must be dropped if that fails.
class Decision {
 public:
  // `steady_time` times the running attempts, so a copy of a run, which has none, needs none.
  Decision(Run& decided_run, Timestamp time, std::string caller = {}, SteadyTime steady_time = {})
      : run(decided_run), now(time), steady_now(steady_time), actor(std::move(caller)) {}

  void record(StateRecord body) { add(kWholeRun, std::move(body)); }
  void record(const Task& task, RecordBody body) { add(task.number, std::move(body)); }

  Run& run;
  const Timestamp now;
  const SteadyTime steady_now;
  const std::string actor;  // Empty for the engine itself.
  std::vector<Record> records;
  std::vector<Effect> effects;

 private:
  void add(TaskNumber task, RecordBody body) {
    records.push_back({task, now, actor, std::move(body)});
    apply(run, records.back());
  }
};

}  // namespace perdure
