#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "operators/http/client.hpp"
#include "operators/operation.hpp"
#include "operators/operators.hpp"
#include "operators/process/watchdog.hpp"
#include "operators/side_work.hpp"

namespace perdure {

class McpSession;

// The sessions of all tasks with their MCP servers. Destroy it after its operations; that kills the servers.
class McpClient {
 public:
  McpClient(AsioLoop& loop, SideWork& threads, HttpClient& http, Watchdog& watchdog)
      : loop_(loop), threads_(threads), http_(http), watchdog_(watchdog) {}
  McpClient(const McpClient&) = delete;
  McpClient& operator=(const McpClient&) = delete;

  // The call has `mcp` set.
  std::unique_ptr<Operation> start(ToolCall call, Environment::Snapshot variables, Operators::LogSink log,
                                   Operation::ConcludeTool conclude);

 private:
  using Owner = std::pair<std::string, std::string>;  // A run and a task.

  std::shared_ptr<McpSession> session_for(const ToolCall& call, const Environment::Snapshot& variables);
  void forget(const Owner& owner, const McpSession* session);

  AsioLoop& loop_;
  SideWork& threads_;
  HttpClient& http_;
  Watchdog& watchdog_;
  // With the retired ones, until they have closed.
  std::map<Owner, std::vector<std::shared_ptr<McpSession>>> sessions_;
};

}  // namespace perdure
