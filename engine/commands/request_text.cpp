#include "engine/commands/request_text.hpp"

#include <fmt/format.h>

#include "engine/calls/model_call.hpp"
#include "engine/replay/recording.hpp"

namespace perdure {
namespace {

// Much as YAML would have it, so that each line of a prompt is a line of the diff.
void append_outline(std::string& text, std::string_view name, const Json& value, std::size_t depth) {
  const std::string indent(2 * depth, ' ');
  text += fmt::format("{}{}{}:", text.empty() ? "" : "\n", indent, name);
  if (const JsonObject* members = value.if_object(); members != nullptr && !members->empty()) {
    std::map<std::string_view, const Json*> sorted;
    for (const auto& member : *members) sorted[member.key()] = &member.value();
    for (const auto& [key, member] : sorted) append_outline(text, key, *member, depth + 1);
  } else if (value.is_string() && value.get_string().find('\n') != std::string_view::npos) {
    text += " |\n  " + indent;
    for (const char c : value.get_string()) text += c == '\n' ? "\n  " + indent : std::string(1, c);
  } else {
    text.append(" ").append(canonical_json(value));
  }
}

JsonObject parts_of_opening(const Transcript& asked) {
  JsonObject parts{{"api", name_of(asked.model->api)}, {"model", asked.model_name}};
  if (!asked.settings.empty()) parts["settings"] = asked.settings;
  parts["instructions"] = asked.instructions;
  for (const ToolOffer& tool : asked.tools)
    parts["tool " + tool.name] =
        JsonObject{{"description", tool.description}, {"parameters", tool.parameters}};
  if (asked.output_schema != nullptr) parts["output schema"] = *asked.output_schema;
  parts["prompt"] = asked.prompt.json();
  return parts;
}

JsonObject parts_of_turn(const Turn& turn) {
  JsonObject parts;
  for (std::size_t i = 0; i < turn.results.size(); ++i)
    parts[fmt::format("result {}, of {}", i + 1, turn.answer->calls[i].name)] =
        turn.results[i]->content.json();
  if (!turn.follow_up.empty()) parts["message"] = turn.follow_up.text();
  return parts;
}

JsonObject parts_of_call(const Run& run, const Task& task, const StepRequest& request) {
  const StepBegan& step = request.step;
  const Json arguments = arguments_asked(*task.steps, step);
  JsonObject parts;
  if (step.kind() == StepKind::kAttachment) return {{"attachment", arguments}};
  if (!step.agent.empty()) parts[step.kind() == StepKind::kTool ? "tool" : "server"] = step.tool_id().text();
  if (!arguments.is_null()) parts[step.agent.empty() ? "request" : "arguments"] = arguments;
  if (const Json destination = destination_of(run, task, step, arguments); destination.is_object())
    parts.insert(destination.get_object().begin(), destination.get_object().end());
  if (request.needs_approval) parts["needs approval"] = true;
  return parts;
}

}  // namespace

std::string asked_label(const StepBegan& step) {
  if (const auto* model = step.as<ModelStep>())
    return call_label(model->summarizes ? "the request for a summary" : "the request to the model",
                      step.agent);
  if (step.kind() == StepKind::kCompaction) return call_label("the compaction", step.agent);
  if (step.kind() == StepKind::kAttachment) return "the attachment " + step.name;
  if (step.kind() == StepKind::kDiscovery) return "the discovery of " + step.name;
  if (step.agent.empty()) return step.only_waits() ? "the task's wait" : "the task's call";
  return "the call of " + call_label(step.name, step.agent);
}

std::string request_text(const Run& run, const Task& task, const StepRequest& request) {
  JsonObject parts;
  if (const Transcript* asked = request.transcript) {
    parts = asked->turns.empty() ? parts_of_opening(*asked) : parts_of_turn(asked->turns.back());
  } else {
    parts = parts_of_call(run, task, request);
  }
  std::string text;
  for (const auto& part : parts) append_outline(text, part.key(), part.value(), 0);
  return text;
}

}  // namespace perdure
