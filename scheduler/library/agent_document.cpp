#include "scheduler/library/agent_document.hpp"

#include <fmt/core.h>

#include <cmath>

namespace perdure {
namespace {

// The members that have any text.
JsonObject texts_given(std::initializer_list<std::pair<std::string_view, std::string_view>> members) {
  JsonObject given;
  for (const auto& [key, text] : members) {
    if (!text.empty()) given[key] = text;
  }
  return given;
}

Result<void> add_json_member(JsonObject& entry, std::string_view key, const std::string& text,
                             std::string_view owner) {
  if (text.empty()) return {};
  auto value = parse_json(text);
  if (!value) {
    return Error{kInvalidAgentError,
                 fmt::format(R"({}: "{}" is not JSON: {})", owner, key, value.error().message)};
  }
  entry[key] = *std::move(value);
  return {};
}

// JSON would spell one that is not finite as null, which means that none was given.
Json given_amount(double amount) {
  return std::isfinite(amount) ? Json(amount) : Json(fmt::format("{}", amount));
}

Result<JsonObject> model_entry(const v1::Agent& agent) {
  const v1::Model& model = agent.model;
  JsonObject entry =
      texts_given({{"api", model.function ? name_of(ModelApi::kCode) : std::string_view(model.api)},
                   {"name", model.function && model.name.empty() ? agent.name : model.name},
                   {"base_url", model.base_url},
                   {"api_key_env", model.api_key_env}});
  PERDURE_TRY(add_json_member(entry, "settings", model.settings, fmt::format(R"(model "{}")", agent.name)));
  if (const std::optional<v1::Price>& price = model.price) {
    JsonObject& rates = entry["price"].emplace_object();
    rates["input"] = given_amount(price->input);
    rates["output"] = given_amount(price->output);
    if (price->cached_input) rates["cached_input"] = given_amount(*price->cached_input);
    if (price->cache_write) rates["cache_write"] = given_amount(*price->cache_write);
  }
  return entry;
}

Result<JsonObject> tool_entry(const v1::Tool& tool) {
  JsonObject entry = texts_given({{"description", tool.description}});
  PERDURE_TRY(add_json_member(entry, "parameters", tool.parameters, fmt::format(R"(tool "{}")", tool.name)));
  switch (tool.effect) {
    case v1::Effect::kRead: entry["effect"] = name_of(ToolEffect::kRead); break;
    case v1::Effect::kIdempotent: entry["effect"] = name_of(ToolEffect::kIdempotent); break;
    case v1::Effect::kOnce: entry["effect"] = name_of(ToolEffect::kOnce); break;
  }
  if (tool.repeat == v1::Repeat::kAllow) entry["repeat"] = name_of(Repeat::kAllow);
  if (tool.parallel) entry["parallel"] = true;
  if (tool.check) entry["check"] = true;
  if (tool.undo.is_kept) entry["undo"] = "keep";
  if (tool.undo.function)
    entry["undo"] =
        JsonObject{{"check", static_cast<bool>(tool.undo.check)}, {"approval", tool.undo.needs_approval}};
  if (tool.check || tool.undo.check) entry["timeout"] = fmt::format("{}ms", tool.lands_within.count());
  return entry;
}

JsonObject agent_entry(const v1::Agent& agent) {
  JsonObject entry = texts_given({{"model", agent.name},
                                  {"description", agent.description},
                                  {"instructions", agent.instructions},
                                  {"stop_when", agent.stop_when}});
  JsonArray tools;
  for (const v1::Tool& tool : agent.tools) tools.emplace_back(tool.name);
  for (const v1::Agent& inner : agent.agents) tools.emplace_back(inner.name);
  entry["tools"] = std::move(tools);
  if (agent.context_tokens) entry["context"] = JsonObject{{"max_tokens", *agent.context_tokens}};
  JsonArray& guardrails = entry["guardrails"].emplace_array();
  for (const v1::Guardrail& guardrail : agent.guardrails) {
    const GuardStage stage = guardrail.stage == v1::Stage::kInput ? GuardStage::kInput : GuardStage::kOutput;
    guardrails.emplace_back(JsonObject{{"name", guardrail.name}, {"stage", name_of(stage)}});
  }
  return entry;
}

JsonObject task_entry(const v1::Agent& root) {
  JsonObject limits{{"turns", root.limits.turns}};
  if (root.limits.tool_calls) limits["tool_calls"] = *root.limits.tool_calls;
  if (root.limits.tokens) limits["tokens"] = *root.limits.tokens;
  if (root.limits.cost) limits["cost"] = given_amount(*root.limits.cost);
  return {{"agent", root.name},
          {"prompt", ""},
          {"on_interrupt", name_of(OnInterrupt::kWait)},
          {"limits", std::move(limits)}};
}

}  // namespace

Result<JsonObject> document_of(const AgentParts& parts) {
  JsonObject models;
  JsonObject tools;
  JsonObject agents;
  for (const auto& [name, agent] : parts.agents) {
    PERDURE_ASSIGN(models[name], model_entry(*agent));
    agents[name] = agent_entry(*agent);
  }
  for (const auto& [name, tool] : parts.tools) {
    PERDURE_ASSIGN(tools[name], tool_entry(*tool));
  }
  JsonObject tasks;
  tasks[parts.root->name] = task_entry(*parts.root);
  JsonObject document{{"id", parts.root->name},
                      {"models", std::move(models)},
                      {"tools", std::move(tools)},
                      {"agents", std::move(agents)},
                      {"tasks", std::move(tasks)}};
  if (parts.root->on_failure == v1::OnFailure::kUndo) document["on_failure"] = "undo";
  return document;
}

DagSource source_for_run(JsonObject document, const Items& input) {
  for (auto& model : document["models"].get_object()) model.value().get_object().erase("base_url");
  document["tasks"].get_object().begin()->value().get_object()["prompt"] = input.front().text;
  document["history"] = json_of_items(std::span(input).subspan(1));
  return {"", to_json(Json(std::move(document)))};
}

Items input_of(const DagSource& source) {
  const Json document = *parse_json(source.document, Limits::kStoredNesting);
  const Json* history = json_member(document, "history");
  Items input = history != nullptr && history->is_array() ? items_of_json(history->get_array()) : Items();
  const Json& task = json_member(document, "tasks")->get_object().begin()->value();
  input.insert(input.begin(), v1::Item::user(std::string(json_text(task, "prompt"))));
  return input;
}

}  // namespace perdure
