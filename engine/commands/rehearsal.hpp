#pragma once
// `replay`: whether a file would make the requests that a past run made. The journal has only digests of
// those, and nothing of where a read went. So the run is forked twice in memory, offline, once with its own
// definition and once with the file, and the two forks' requests are compared. Where the run itself stopped,
// both stop too.
//
// A task that cannot get to its end takes the run's ending, so that the tasks below it are compared as well.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

// The params that a fork of the run is given: those of the run that the DAG has, overlaid with `given`.
JsonObject params_for_fork(const Run& source, const Dag& dag, const JsonObject& given);

// The run, and then its own sources.
std::vector<std::string> sources_for_fork(const Run& source);

// Refuses the run of a program that embeds the library.
Result<void> check_can_be_rehearsed(const Run& source);

struct ReplayDifference {
  std::string task;
  StepNumber step = kNoStep;  // Of the run, if it has one there.
  std::string summary;
  std::string diff;  // Empty if there is nothing to show.
};

struct ReplayVerdict {
  std::size_t requests = 0;  // That were found to be the same.
  std::optional<ReplayDifference> difference;
  std::vector<std::string> unchecked;  // Tasks with recorded steps that were not compared.
};

// Each task of the run that has had an attempt must have its steps.
ReplayVerdict replay_run(const std::shared_ptr<const Run>& source, const DefinitionAdopted& file);

}  // namespace perdure
