#pragma once
// A fork is started like any run. This makes its StartCommand from its source.

#include <memory>

#include "scheduler/commands/command.hpp"

namespace perdure {

struct ForkRequest {
  std::shared_ptr<const Dag> file;  // Null for the source's own definition.
  JsonObject params;
  ForkOrigin origin;  // Less its sources.
};

// A fork of a fork keeps that one's pretend results and live tasks.
Result<StartCommand> plan_fork(const Run& source, ForkRequest request);

}  // namespace perdure
