#pragma once

#include <memory>

#include "operators/http/client.hpp"
#include "operators/operation.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// Runs a call whose target is an HttpTarget.
std::unique_ptr<Operation> start_http_call(EventLoop& loop, SideWork& threads, HttpClient& client,
                                           ToolCall call, const Environment::Snapshot& variables,
                                           Operation::ConcludeTool conclude);

}  // namespace perdure
