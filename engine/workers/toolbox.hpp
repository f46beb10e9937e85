#pragma once

#include <deque>
#include <string>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

struct OfferedTool {
  std::string name;  // As the model knows it.
  const ToolDef* def = nullptr;
  const AgentDef* inner = nullptr;  // If it is an agent.
  std::string server;               // If it is an MCP server's,
  Json listing;                     // with its entry in that server's list.
};

// What one agent of a task may call: its own tools, its inner agents, and what its servers were found to
// have.
class Toolbox {
 public:
  Toolbox(const Task& task, const AgentDef& agent);
  Toolbox(const Toolbox&) = delete;
  Toolbox& operator=(const Toolbox&) = delete;
  ~Toolbox() = default;

  const AgentDef& agent() const { return agent_; }
  const std::vector<OfferedTool>& tools() const { return tools_; }
  const OfferedTool* find(std::string_view name) const;
  std::vector<ToolOffer> offers() const;

 private:
  void name_discovered_tools();

  const AgentDef& agent_;
  std::vector<OfferedTool> tools_;
  std::deque<ToolDef> discovered_;
};

}  // namespace perdure
