#pragma once

#include <memory>
#include <string>

#include "engine/replay/protocol.hpp"
#include "engine/workers/toolbox.hpp"

namespace perdure {

// One call of an answer, checked and made ready. It is exactly one of: refused, a tool's, an inner agent's,
// the engine's own.
struct PlannedCall {
  StepRequest request;
  std::shared_ptr<const ToolResult> refusal;  // What the model is told of a call that cannot be made.
  std::string fault;                          // What is wrong with its arguments, if that is why.
  const OfferedTool* tool = nullptr;
  std::shared_ptr<const Target> target;  // Null for a tool that makes no request.
  std::optional<McpRequest> mcp;
  const AgentDef* inner = nullptr;
  std::string input;
  std::function<std::shared_ptr<const ToolResult>()> answer;  // Of a tool that the engine has itself.
  // In place of all these: it would be sent with masked text, so the task must fail.
  std::optional<Failure> masked;
};

PlannedCall plan_call(const Run& run, const Task& task, const Toolbox& tools, const RequestedCall& call,
                      StepPath path);

// Why the rule asks for an approval, if it does. One that cannot be evaluated asks.
std::optional<std::string> approval_reason(const std::optional<Expression>& rule, const Scope& scope);

// What the model is told of a call that ran, as a person says.
std::shared_ptr<const ToolResult> lost_result();

// What the model is told of a call that cannot be made with its arguments.
std::shared_ptr<const ToolResult> invalid_arguments_result(std::string_view why);

// What the model is told of a tool that failed.
std::shared_ptr<const ToolResult> error_result(const ToolReply& reply);

}  // namespace perdure
