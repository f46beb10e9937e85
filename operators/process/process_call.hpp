#pragma once

#include <memory>

#include "operators/asio_loop.hpp"
#include "operators/environment.hpp"
#include "operators/operation.hpp"
#include "operators/operators.hpp"
#include "operators/process/inheritance.hpp"
#include "operators/process/watchdog.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// Runs a call whose target is a ProcessTarget. `files` are for finding its program and saving its script, so
// that a slow disk delays no reply, and a large reply no start.
std::unique_ptr<Operation> start_process_call(AsioLoop& loop, SideWork& threads, SideWork& files,
                                              Watchdog& watchdog, ToolCall call,
                                              Environment::Snapshot variables, Inheritance inheritance,
                                              Operators::LogSink log, Operation::ConcludeTool conclude);

}  // namespace perdure
