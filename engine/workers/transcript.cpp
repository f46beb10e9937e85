#include "engine/workers/transcript.hpp"

#include <fmt/core.h>

#include "engine/calls/render.hpp"
#include "engine/run/task_scope.hpp"

namespace perdure {
namespace {

Result<Answer> render_scripted_answer(const ScriptedAnswer& scripted, const Scope& scope) {
  Answer answer;
  PERDURE_ASSIGN(answer.text, scripted.text.render(scope));
  for (const ScriptedAnswer::Call& call : scripted.calls) {
    PERDURE_ASSIGN(const Json arguments, call.arguments.render(scope));
    answer.calls.push_back({"", call.tool, json_to_text(arguments)});
  }
  return answer;
}

Result<void> render_model(const ModelDef& model, const Scope& scope, Transcript& transcript) {
  transcript.model = &model;
  PERDURE_ASSIGN(transcript.model_name, model.name.render(scope));
  if (model.base_url) {
    PERDURE_ASSIGN(transcript.base_url, render_url(*model.base_url, scope));
  }
  PERDURE_ASSIGN(transcript.headers, render_headers(model.headers, scope));
  PERDURE_ASSIGN(Json settings, model.settings.render(scope));
  if (!settings.is_object()) {
    return Error{errors::kExpression,
                 fmt::format("`settings` must be a map, and is {}", json_kind(settings))};
  }
  transcript.settings = std::move(settings.get_object());
  for (const ScriptedAnswer& scripted : model.answers) {
    PERDURE_ASSIGN(transcript.script.emplace_back(), render_scripted_answer(scripted, scope));
  }
  return {};
}

}  // namespace

const ToolDef& agent_as_tool() {
  static const ToolDef kTool = [] {
    ToolDef tool;
    tool.parameters = *parse_json(
        R"({"type":"object","properties":{"input":{"type":"string","description":"The request for this agent."}},)"
        R"("required":["input"],"additionalProperties":false})");
    tool.schema = *Schema::compile(tool.parameters);
    return tool;
  }();
  return kTool;
}

Result<std::shared_ptr<Transcript>> open_transcript(const Run& run, const Task& task, const AgentDef& agent,
                                                    std::string prompt) {
  const Dag& dag = task.dag();
  const TaskScope scope = TaskScope::of_inputs(run, task);
  auto transcript = std::make_shared<Transcript>();
  transcript->dag = task.definition->dag;
  transcript->prompt = std::move(prompt);
  if (const auto rendered = render_model(dag.models.at(agent.model), scope, *transcript); !rendered) {
    return in_key("model " + agent.model, rendered.error());
  }
  auto instructions = agent.instructions.render(scope);
  if (!instructions) return in_key("instructions of " + agent.name, instructions.error());
  transcript->instructions = *std::move(instructions);
  for (const std::string& name : agent.tools) {
    if (const auto tool = dag.tools.find(name); tool != dag.tools.end()) {
      transcript->tools.push_back({name, tool->second.description, tool->second.parameters});
    } else {
      transcript->tools.push_back({name, dag.agents.at(name).description, agent_as_tool().parameters});
    }
  }
  return transcript;
}

}  // namespace perdure
