#pragma once

#include "operators/asio_loop.hpp"
#include "operators/mcp/transport.hpp"
#include "operators/process/watchdog.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// Starts the call's command, and exchanges lines with it. If it cannot start, every message fails.
std::unique_ptr<McpTransport> open_mcp_stdio(AsioLoop& loop, SideWork& threads, Watchdog& watchdog,
                                             const ToolCall& call, const McpSurroundings& around,
                                             McpTransport::Receiver receiver);

}  // namespace perdure
