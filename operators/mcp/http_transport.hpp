#pragma once

#include "operators/http/client.hpp"
#include "operators/mcp/transport.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// Streamable HTTP: one POST for each message.
std::unique_ptr<McpTransport> open_mcp_http(EventLoop& loop, SideWork& threads, HttpClient& client,
                                            HttpTarget target, const McpSurroundings& around,
                                            McpTransport::Receiver receiver);

}  // namespace perdure
