// Writes a blueprint as the DAG file that users would.

#include <fmt/core.h>

#include "tests/simulation/blueprint.hpp"

namespace perdure {
namespace {

JsonObject tool_document(const ToolPlan& tool) {
  JsonObject rules{{"effect", name_of(tool.effect)}, {"timeout", tool.has_short_timeout ? "5s" : "5m"}};
  if (tool.approval == ApprovalRule::kAlways) rules["approval"] = "always";
  if (tool.approval == ApprovalRule::kLargeAmounts)
    rules["approval"] = fmt::format("args.amount > {}", kLargeAmount);
  if (tool.keyed) rules["key"] = "{{ args.order }}";
  if (tool.fails_on_error) rules["on_error"] = "fail";
  if (tool.allows_repeats) rules["repeat"] = "allow";
  if (tool.is_parallel) rules["parallel"] = true;
  const JsonArray command{tool.program, fmt::format("site{}", tool.site)};
  if (tool.protocol == Protocol::kMcp) {
    JsonObject offered;
    offered[tool.program] = std::move(rules);
    JsonObject server;
    server["mcp"] = JsonObject{{"command", command}, {"tools", std::move(offered)}};
    return server;
  }
  if (tool.protocol == Protocol::kHttp) {
    rules["http"] = fmt::format("http://{}/site{}", tool.program, tool.site);
  } else {
    rules["command"] = command;
  }
  rules["parameters"] = tool_parameters();
  return rules;
}

JsonObject agent_document(const Blueprint& blueprint, const AgentPlan& agent) {
  JsonArray tools;
  for (const std::size_t tool : agent.tools) tools.emplace_back(blueprint.tools[tool].name());
  for (const std::size_t inner : agent.inner) tools.emplace_back(blueprint.agents[inner].name);
  JsonObject document{{"model", "main"},
                      {"instructions", fmt::format("{}_{}", agent.name, agent.wording)},
                      {"tools", std::move(tools)}};
  JsonArray guardrails;
  const auto guard = [&](std::string_view stage, bool asks) {
    guardrails.emplace_back(JsonObject{{"name", fmt::format("{}-{}", asks ? "ask" : "block", stage)},
                                       {"stage", stage},
                                       {"match", asks ? kRiskyWord : kBannedWord},
                                       {"action", asks ? "require_approval" : "block"}});
  };
  if (agent.asks_about_input) guard("input", true);
  if (agent.blocks_input) guard("input", false);
  if (agent.asks_about_output) guard("output", true);
  if (agent.blocks_output) guard("output", false);
  if (!guardrails.empty()) document["guardrails"] = std::move(guardrails);
  if (agent.is_typed) {
    document["output_schema"].emplace_object()["type"] = "object";
    document["output_retries"] = 1;
  }
  if (agent.stops_early) document["stop_when"] = "rejected or turns >= 2";
  return document;
}

JsonObject task_document(const Blueprint& blueprint, const TaskPlan& task) {
  JsonObject document = task.options;
  // The world tells conversations apart by their first word.
  std::string text = fmt::format("{{{{ run.id }}}}/{}{} wording {}", task.id,
                                 task.listing == Listing::kNone ? "" : "[{{ item }}]", task.wording);
  if (task.has_risky_prompt) text.append(" ").append(kRiskyWord);
  if (task.reads_upstream)
    text += fmt::format(" after {{{{ json(tasks.{}.output) }}}}", task.depends_on.back());
  if (task.agent && !task.is_external) {
    document["agent"] = blueprint.agents[*task.agent].name;
    document["prompt"] = text;
  } else if (task.protocol == Protocol::kHttp) {
    document["http"] = JsonObject{{"url", fmt::format("http://{}/", task.id)}, {"body", text}};
    // A POST is `once` without being told.
    if (task.effect != ToolEffect::kOnce) document["effect"] = name_of(task.effect);
  } else {
    document["command"].emplace_array().emplace_back(task.id);
    document["stdin"] = text;
    document["effect"] = name_of(task.effect);
  }
  if (task.fails_on_error) document["on_error"] = "fail";
  if (task.listing == Listing::kFixed) document["for_each"] = JsonArray{"a", "b"};
  if (task.listing == Listing::kFromLister)
    document["for_each"] = fmt::format("{{{{ tasks.{}.output }}}}", kLister);
  if (!task.depends_on.empty())
    document["depends_on"] = JsonArray(task.depends_on.begin(), task.depends_on.end());
  if (task.waits) document["on_interrupt"] = "wait";
  if (task.rejects_when_late) document["on_interrupt_timeout"] = "reject";
  return document;
}

}  // namespace

Json tool_parameters() {
  static const Json kParameters =
      *parse_json(R"({"type": "object", "properties": {"order": {}, "amount": {"type": "number"}}})");
  return kParameters;
}

Json dag_document(const Blueprint& blueprint) {
  JsonObject document = blueprint.options;
  document["description"] = std::to_string(blueprint.revision);
  JsonObject models;
  models["main"] = JsonObject{{"api", "openai-chat"}, {"name", "main"}};
  if (blueprint.has_fallback) {
    models["main"].as_object()["fallback"] = "spare";
    models["spare"] = JsonObject{{"api", "openai-chat"}, {"name", "spare"}};
  }
  document["models"] = std::move(models);
  JsonObject& tools = document["tools"].emplace_object();
  for (const ToolPlan& tool : blueprint.tools) tools[tool.name()] = tool_document(tool);
  JsonObject& agents = document["agents"].emplace_object();
  for (const AgentPlan& agent : blueprint.agents) agents[agent.name] = agent_document(blueprint, agent);
  JsonObject& tasks = document["tasks"].emplace_object();
  for (const TaskPlan& task : blueprint.tasks) tasks[task.id] = task_document(blueprint, task);
  return document;
}

}  // namespace perdure
