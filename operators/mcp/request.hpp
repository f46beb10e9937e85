#pragma once

#include "operators/mcp/session.hpp"
#include "operators/operation.hpp"
#include "operators/operators.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// The session for this call that is not retired, started if need be.
using FindMcpSession =
    std::function<std::shared_ptr<McpSession>(const ToolCall&, const Environment::Snapshot&)>;

// Lists a server's tools, or calls one.
std::unique_ptr<Operation> start_mcp_request(EventLoop& loop, SideWork& threads, FindMcpSession find_session,
                                             ToolCall call, Environment::Snapshot variables,
                                             Operators::LogSink log, Operation::ConcludeTool conclude);

}  // namespace perdure
