#include "engine/workers/transcript.hpp"

#include <fmt/core.h>

#include "engine/calls/render.hpp"
#include "engine/state/task_scope.hpp"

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
    PERDURE_ASSIGN(transcript.script.emplace_back(), render_scripted_answer(scripted, ShownScope(scope)));
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<Transcript>> empty_transcript(const Run& run, const Task& task,
                                                     const std::string& model) {
  auto transcript = std::make_shared<Transcript>();
  transcript->dag = task.definition->dag;
  const auto rendered =
      render_model(task.dag().models.at(model), TaskScope::of_inputs(run, task), *transcript);
  if (!rendered) return in_key("model " + model, rendered.error());
  return transcript;
}

Result<std::shared_ptr<Transcript>> open_transcript(const Run& run, const Task& task, const Toolbox& tools,
                                                    const std::string& model, MessageContent prompt) {
  const AgentDef& agent = tools.agent();
  const TaskScope scope = TaskScope::of_inputs(run, task);
  PERDURE_ASSIGN(auto transcript, empty_transcript(run, task, model));
  transcript->prompt = std::move(prompt);
  auto instructions = agent.instructions.render(ShownScope(scope));
  if (!instructions) return in_key("instructions of " + agent.name, instructions.error());
  transcript->instructions = *std::move(instructions);
  transcript->tools = tools.offers();
  if (agent.output_schema) transcript->output_schema = &agent.output_schema->source;
  return transcript;
}

}  // namespace perdure
