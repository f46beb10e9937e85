#pragma once

#include <memory>

#include "operators/asio_loop.hpp"
#include "operators/environment.hpp"
#include "operators/operation.hpp"
#include "operators/operators.hpp"
#include "operators/process/inheritance.hpp"
#include "operators/process/watchdog.hpp"

namespace perdure {

// Runs a call whose target is a ProcessTarget.
std::unique_ptr<Operation> start_process_call(AsioLoop& loop, Watchdog& watchdog, const ToolCall& call,
                                              const Environment::Variables& variables,
                                              const Inheritance& inheritance, Operators::LogSink log,
                                              Operation::ConcludeTool conclude);

}  // namespace perdure
