#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/state/run.hpp"
#include "journal/store.hpp"

namespace perdure {

// A copy of a program's run, built from all its records.
struct RunHistory {
  std::unique_ptr<Run> run;  // With its tasks' steps.
  std::vector<StoredRecord> records;
  std::vector<StepNumber> results;  // The steps that came to one, in the order that they did.

  // The agent's. A run that has been undone has a second.
  Task& task() const { return run->tasks.front(); }
};

// Of the envelopes it reads only what a Record holds. A DAG's run is refused.
Result<RunHistory> history_of(const std::string& run_id, std::vector<StoredRecord> records);
// As the run stood after record `through`.
Result<RunHistory> read_history(const Store& store, const std::string& run_id,
                                std::uint64_t through = UINT64_MAX);

}  // namespace perdure
