#pragma once

#include <optional>

#include "engine/state/run.hpp"

namespace perdure {

// A record as the event stream and `logs` tell it. It is small, since a copy of a run keeps many.
struct ToldEvent {
  std::string_view type;
  Timestamp time;
  std::uint64_t sequence = 0;
  TaskNumber task = kWholeRun;
  unsigned attempt = 0;
  std::string message;
  std::string caller;
  std::string_view state;  // Empty in an event about a step.
  StepNumber step = kNoStep;
};

// Absent if it is not worth telling. The record was just applied.
std::optional<ToldEvent> tell_record(const Run& run, const Record& record, std::uint64_t sequence);
JsonObject event_view(const Run& run, const ToldEvent& event);
// The same, for when the run may have left memory. `task` is the id of the event's task, if it has one.
JsonObject event_view(std::string_view run_id, std::string_view dag, std::string_view task,
                      const ToldEvent& event);
// Tells the record and shows it.
std::optional<JsonObject> event_view(const Run& run, const Record& record, std::uint64_t sequence);

}  // namespace perdure
