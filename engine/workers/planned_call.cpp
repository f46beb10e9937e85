#include "engine/workers/planned_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/json_surrogates.hpp"
#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/work.hpp"

namespace perdure {
namespace {

void refuse_arguments(PlannedCall& plan, std::string why) {
  plan.refusal = invalid_arguments_result(why);
  plan.fault = std::move(why);
}

std::shared_ptr<const ToolResult> unknown_tool(const Toolbox& tools, std::string_view name) {
  std::vector<std::string_view> known;
  for (const OfferedTool& tool : tools.tools()) known.emplace_back(tool.name);
  const std::string offered =
      known.empty() ? "You have no tools." : fmt::format("Your tools are: {}.", fmt::join(known, ", "));
  return told_error("unknown_tool", fmt::format("There is no tool named \"{}\". {}", name, offered));
}

bool can_reach_effects(const Dag& dag, const AgentDef& first) {
  std::set<std::string_view> seen;
  for (std::vector<const AgentDef*> agents{&first}; !agents.empty();) {
    const AgentDef& agent = *agents.back();
    agents.pop_back();
    for (const std::string& name : agent.tools) {
      const auto tool = dag.tools.find(name);
      if (tool != dag.tools.end() && (tool->second.mcp || tool->second.effect != ToolEffect::kRead))
        return true;
      if (tool == dag.tools.end() && seen.insert(name).second) agents.push_back(&dag.agents.at(name));
    }
  }
  return false;
}

Result<void> render_call(PlannedCall& plan, const OfferedTool& offered, const Scope& scope,
                         const Json& arguments) {
  const ToolDef& tool = *offered.def;
  const bool is_mcp = !offered.server.empty();
  std::shared_ptr<const Target> target;
  if (!tool.wait || tool.wait->is_callback) {
    PERDURE_ASSIGN(Target rendered, render_target(tool.target, scope, is_mcp ? nullptr : &arguments));
    target = std::make_shared<const Target>(std::move(rendered));
  }
  PERDURE_ASSIGN(std::string key, tool.key ? render_key(*tool.key, scope) : std::string());
  std::optional<WaitTarget> wait;
  if (tool.wait) {
    PERDURE_ASSIGN(wait, render_wait(*tool.wait, scope, &arguments));
    if (tool.on_error == OnError::kFail) wait->on_failure = OnWaitFailure::kFail;
  }

  auto& step = std::get<ToolStep>(plan.request.step.details);
  step.key = std::move(key);
  step.effect = tool.effect;
  plan.request.may_repeat = tool.repeat == Repeat::kAllow;
  if (target) {
    if (tool.effect != ToolEffect::kRead)
      step.endpoint = endpoint_digest(tool.target, is_mcp ? tool.name : "");
    plan.request.destination = [target] { return destination_digest(*target); };
  } else {
    plan.request.destination = [shown = show(*wait)] {
      return fingerprint_of_arguments(shown).front().digest;
    };
  }
  plan.target = std::move(target);
  if (wait) make_waiting(plan.request, *std::move(wait));
  return {};
}

void plan_tool_call(PlannedCall& plan, const OfferedTool& offered, const Scope& scope,
                    const Json& arguments) {
  const ToolDef& tool = *offered.def;
  if (const Result<void> rendered = render_call(plan, offered, scope, arguments); !rendered) {
    if (rendered.error().type == errors::kMaskedSecret)
      plan.masked = permanent(in_key(tool.name, rendered.error()));
    return refuse_arguments(plan, rendered.error().message);
  }
  plan.tool = &offered;
  if (!offered.server.empty())
    plan.mcp = McpRequest{McpRequest::Action::kCall, offered.server, offered.listing, arguments};
  plan.request.parallel = tool.parallel;
  plan.request.needs_approval =
      tool.approval_in_code ? tool.approval_in_code(arguments) : approval_reason(tool.approval, scope);
}

}  // namespace

PlannedCall plan_call(const Run& run, const Task& task, const Toolbox& tools, const RequestedCall& call,
                      StepPath path) {
  const auto arguments = parse_strict_json(call.arguments);
  PlannedCall plan;
  plan.request.step = {.path = std::move(path),
                       .agent = tools.agent().name,
                       .name = abbreviate(call.name, Limits::kNameBytes),
                       .fingerprint = fingerprint_of_arguments(arguments ? *arguments : Json(call.arguments)),
                       .details = ToolStep()};
  const OfferedTool* offered = tools.find(call.name);
  if (offered == nullptr) {
    plan.refusal = unknown_tool(tools, plan.request.step.name);
    plan.request.is_void_effect = true;  // It may be a slip for one.
    return plan;
  }
  const ToolDef& tool = *offered->def;
  plan.request.step.as<ToolStep>()->server = offered->server;
  if (!offered->server.empty()) plan.request.step.name = tool.name;
  // An inner agent's input is a prompt, which may be masked.
  if (const auto variable = masked_variable_in(call.arguments); variable && offered->inner == nullptr) {
    const Error error =
        masked_secret_error("the arguments of " + call_label(tool.name, tools.agent().name), *variable);
    plan.masked = Failure{FailureClass::kModelAtFault, error.type, error.message};
  } else if (!arguments) {
    refuse_arguments(plan, fmt::format("its arguments are not valid JSON ({}); you wrote: {}",
                                       arguments.error().message, abbreviate(call.arguments, 1000)));
  } else if (!arguments->is_object()) {
    refuse_arguments(plan, fmt::format("its arguments must be an object, not {}", json_kind(*arguments)));
  } else if (const auto problems = tool.schema.check(*arguments); !problems.empty()) {
    refuse_arguments(plan, fmt::format("{}", fmt::join(problems, "; ")));
  } else if (offered->inner != nullptr) {
    plan.request.step.details = AgentStep();
    plan.inner = offered->inner;
    plan.request.has_effects = can_reach_effects(task.dag(), *plan.inner);
    plan.input = json_text(*arguments, "input");
  } else {
    plan_tool_call(plan, *offered, TaskScope::of_inputs(run, task, &*arguments), *arguments);
  }
  plan.request.is_void_effect = plan.refusal && offered->inner == nullptr && tool.effect != ToolEffect::kRead;
  return plan;
}

std::optional<std::string> approval_reason(const std::optional<Expression>& rule, const Scope& scope) {
  if (!rule) return std::nullopt;
  const std::string& condition = rule->source();
  const Result<bool> needed = rule->test(scope);
  if (!needed) return fmt::format("{} could not be evaluated: {}", condition, needed.error().message);
  if (!*needed) return std::nullopt;
  return condition == "true" ? "always" : condition;
}

std::shared_ptr<const ToolResult> lost_result() {
  return std::make_shared<const ToolResult>(ToolResult{
      R"({"status":"done","note":"A person confirmed that this call ran. Its result was lost."})"});
}

std::shared_ptr<const ToolResult> invalid_arguments_result(std::string_view why) {
  return told_error("invalid_arguments",
                    fmt::format("The tool did not run: {}. Correct the arguments and call it again.", why));
}

std::shared_ptr<const ToolResult> error_result(const ToolReply& reply) {
  const bool is_whole = reply.delivery != Delivery::kUnknown;
  return told_error("tool_failed", reply.failure.message, is_whole ? reply.output : std::string_view());
}

}  // namespace perdure
