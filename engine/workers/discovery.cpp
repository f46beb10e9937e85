#include "engine/workers/discovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/work.hpp"

namespace perdure {
namespace {

std::vector<const ToolDef*> servers_within_reach(const Dag& dag, const AgentDef& outermost) {
  std::vector<const ToolDef*> servers;
  std::vector<const AgentDef*> agents{&outermost};
  std::set<std::string_view> seen;
  for (std::size_t next = 0; next < agents.size(); ++next) {
    for (const std::string& name : agents[next]->tools) {
      const auto tool = dag.tools.find(name);
      if (tool == dag.tools.end() && seen.insert(name).second) agents.push_back(&dag.agents.at(name));
      if (tool != dag.tools.end() && tool->second.mcp && seen.insert(name).second)
        servers.push_back(&tool->second);
    }
  }
  return servers;
}

JsonArray list_in(std::string_view text) {
  auto list = parse_json(text, Limits::kValueNesting);
  return list && list->is_array() ? std::move(list->get_array()) : JsonArray();
}

// Those that have rules, and those that their checks and undos call.
std::set<std::string_view> named_tools_of(const McpServerDef& server) {
  std::set<std::string_view> named;
  for (const ToolDef& rule : server.allowed) {
    const auto& [check, undo, is_kept] = rule.remedies;
    named.insert(rule.name);
    if (check) named.insert(check->action.mcp_tool);
    if (undo) named.insert(undo->action.mcp_tool);
    if (undo && undo->check) named.insert(undo->check->action.mcp_tool);
  }
  named.erase("");
  named.erase(McpServerDef::kOthers);
  return named;
}

Result<JsonArray> allowed_part(const ToolDef& server, const JsonArray& listed) {
  JsonArray kept;
  std::set<std::string_view> names;
  const std::set<std::string_view> needed = named_tools_of(*server.mcp);
  for (const Json& tool : listed) {
    const std::string_view name = json_text(tool, "name");
    if (name.empty() || !names.insert(name).second) continue;
    if (rules_for(server, name) == nullptr && !needed.contains(name)) continue;
    JsonObject& entry = kept.emplace_back(JsonObject()).get_object();
    for (const char* key : {"name", "description", "inputSchema", "outputSchema", "annotations"}) {
      if (const Json* value = json_member(tool, key)) entry[key] = *value;
    }
  }
  // A rule for a misspelt name would leave the real tool without it.
  for (const std::string_view name : needed) {
    if (names.contains(name)) continue;
    const std::string hint = did_you_mean(name, {names.begin(), names.end()});
    return Error{
        errors::kConfiguration,
        fmt::format(
            R"(MCP server "{}" has no tool "{}"{})", server.name, name,
            hint.empty() ? abbreviate(fmt::format("; it has: {}", fmt::join(names, ", ")), 1000) : hint)};
  }
  return kept;
}

}  // namespace

bool discover_tools(Decision& decision, Task& task, const AgentDef& agent) {
  Fingerprint fingerprint = fingerprint_of_generation(task.generation);
  // An instance that comes back to its list takes a later definition without being cleared itself.
  fingerprint.push_back({"definition", std::to_string(task.definition->number)});
  withdraw_stale_discoveries(decision, task, fingerprint);
  std::uint32_t position = 0;
  bool has_all = true;
  for (const ToolDef* server : servers_within_reach(task.dag(), agent)) {
    auto target = render_target(server->target, TaskScope::of_inputs(decision.run, task), nullptr);
    if (!target) {
      fail_attempt(decision, task, permanent(in_key("MCP server " + server->name, target.error())));
      return false;
    }
    StepRequest request{{.path = StepPath::of_discovery(++position),
                         .agent = agent.name,
                         .name = server->name,
                         .fingerprint = fingerprint,
                         .details = DiscoveryStep()}};
    const Admission admission = begin_steps(decision, task, {task.attempts}, {&request, 1}).front();
    has_all &= admission.verdict == Admit::kReplay;
    if (admission.verdict != Admit::kGo) continue;
    send_tool_call(decision, task, admission.step,
                   {.target = *std::move(target),
                    .folder = server->folder,
                    .timeout = server->timeout,
                    .mcp = McpRequest{McpRequest::Action::kList, server->name}});
  }
  return has_all;
}

Result<void, Failure> finish_discovery(Decision& decision, Task& task, StepNumber step,
                                       const ToolReply& reply) {
  StepFinished end{.step = step, .outcome = StepOutcome::kFailed, .failure = reply.failure};
  if (reply.delivery == Delivery::kSucceeded) {
    const auto kept =
        allowed_part(task.dag().tools.at(task.steps->step(step).began.name), list_in(reply.output));
    if (kept) {
      end = {step, StepOutcome::kSucceeded, nullptr,
             std::make_shared<const ToolResult>(ToolResult{to_json(*kept)})};
    } else {
      end.failure = permanent(kept.error());
    }
  }
  finish_step(decision, task, {task.attempts}, end);
  if (end.failure) return *end.failure;
  return {};
}

JsonArray discovered_tools(const StepLog& log, std::string_view server) {
  for (StepPath path = StepPath::of_discovery(1); const Step* step = log.current(path, StepKind::kDiscovery);
       path = path.next()) {
    if (step->began.name == server && step->replays()) return list_in(step->end.result->content.text());
  }
  return {};
}

}  // namespace perdure
