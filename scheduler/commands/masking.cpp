#include "scheduler/commands/masking.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/base/masked_text.hpp"

namespace perdure {
namespace {

void mask_strings(const Operators& operators, const Dag& dag, Json& value) {
  if (value.is_string()) {
    value = operators.mask(dag, std::string(value.get_string()));
  } else if (JsonArray* items = value.if_array()) {
    for (Json& item : *items) mask_strings(operators, dag, item);
  } else if (JsonObject* members = value.if_object()) {
    for (auto& member : *members) mask_strings(operators, dag, member.value());
  }
}

Result<void> mask_params(const Operators& operators, const Dag& dag, JsonObject& params) {
  for (auto& param : params) {
    mask_strings(operators, dag, param.value());
    const std::string text = to_json(param.value());
    // Not in the markers, one of whose words may be a secret's value too.
    if (const auto variable = masked_variable_in(operators.mask(dag, with_bare_markers(text)))) {
      return Error{errors::kUsage,
                   fmt::format("param {} holds the value of a secret as a number or a key, and params "
                               "are stored; use {{{{ secrets.{} }}}} in the file instead",
                               std::string_view(param.key()), *variable)};
    }
  }
  return {};
}

Result<void> mask_answer(const Operators& operators, const Dag& dag, InterruptAnswer& answer) {
  InterruptClosed& closing = answer.closing;
  closing.note = operators.mask(dag, std::move(closing.note));
  closing.by = operators.mask(dag, std::move(closing.by));
  if (answer.output) answer.output = operators.mask(dag, *std::move(answer.output));
  if (closing.value) mask_value(operators, dag, *closing.value);
  const auto variable =
      masked_variable_in(operators.mask(dag, closing.arguments ? to_json(*closing.arguments) : ""));
  if (!variable) return {};
  return Error{errors::kUsage, "the edited arguments hold the value of a secret, " + *variable +
                                   ", or its masked form. Arguments are stored, so leave it out"};
}

void mask_mark(const Operators& operators, const Dag& dag, MarkRequest& request) {
  request.note = operators.mask(dag, std::move(request.note));
  if (request.output) mask_value(operators, dag, *request.output);
}

}  // namespace

void mask_value(const Operators& operators, const Dag& dag, Json& value) {
  const std::string text = to_json(value);
  const std::string masked = operators.mask(dag, text);
  if (masked == text) return;
  auto parsed = parse_json(masked, Limits::kValueNesting);
  value = parsed ? *std::move(parsed) : Json(masked);
}

DagList dags_of(const Run& run) {
  DagList dags;
  for (const Definition& definition : run.definitions) dags.push_back(definition.dag);
  return dags;
}

Result<DagList> read_dags_of(RunCopy& copy, RunReader& /*reader*/) { return dags_of(copy.run()); }

Result<void> mask_command(const Operators& operators, const DagList& dags, CommandAction& action) {
  if (auto* start = std::get_if<StartCommand>(&action)) {
    if (start->fork) {
      for (auto& result : start->fork->origin.pretend) mask_strings(operators, *start->dag, result.value());
    }
    return mask_params(operators, *start->dag, start->params);
  }
  std::set<std::pair<std::vector<std::string>, std::vector<std::string>>> masked;
  for (const auto& dag : dags) {
    if (!masked.emplace(dag->secret_names.secrets, dag->secret_names.api_keys).second) continue;
    if (auto* answer = std::get_if<AnswerCommand>(&action))
      PERDURE_TRY(mask_answer(operators, *dag, answer->answer));
    if (auto* mark = std::get_if<MarkCommand>(&action)) mask_mark(operators, *dag, mark->request);
    if (auto* tell = std::get_if<TellCommand>(&action))
      tell->text = operators.mask(*dag, std::move(tell->text));
    if (auto* signal = std::get_if<SignalCommand>(&action); signal != nullptr && signal->signal)
      mask_value(operators, *dag, signal->signal->payload);
    if (auto* child = std::get_if<ChildReportCommand>(&action))
      mask_value(operators, *dag, child->report.output);
    if (auto* rejoin = std::get_if<RejoinCommand>(&action))
      PERDURE_TRY(mask_params(operators, *dag, rejoin->params));
  }
  return {};
}

JsonObject user_text_of(const CommandAction& action) {
  JsonObject text;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) text[name] = value;
  };
  if (const auto* start = std::get_if<StartCommand>(&action)) {
    if (!start->params.empty()) text["params"] = start->params;
    if (start->fork && !start->fork->origin.pretend.empty()) text["pretend"] = start->fork->origin.pretend;
  } else if (const auto* command = std::get_if<AnswerCommand>(&action)) {
    const InterruptAnswer& answer = command->answer;
    add("note", answer.closing.note);
    add("by", answer.closing.by);
    add("output", answer.output.value_or(""));
    if (answer.closing.arguments) text["arguments"] = *answer.closing.arguments;
    if (answer.closing.value) text["value"] = *answer.closing.value;
  } else if (const auto* mark = std::get_if<MarkCommand>(&action)) {
    add("note", mark->request.note);
    if (mark->request.output) text["output"] = *mark->request.output;
  } else if (const auto* tell = std::get_if<TellCommand>(&action)) {
    add("text", tell->text);
  }
  return text;
}

void set_user_text(CommandAction& action, const JsonObject& text) {
  const auto take = [&](std::string_view name, std::string& value) {
    if (const Json* given = text.if_contains(name)) value = json_to_text(*given);
  };
  if (auto* start = std::get_if<StartCommand>(&action)) {
    if (const Json* params = text.if_contains("params")) start->params = params->as_object();
    if (const Json* results = text.if_contains("pretend"); results != nullptr && start->fork)
      start->fork->origin.pretend = results->as_object();
  } else if (auto* command = std::get_if<AnswerCommand>(&action)) {
    InterruptAnswer& answer = command->answer;
    take("note", answer.closing.note);
    take("by", answer.closing.by);
    if (answer.output) take("output", *answer.output);
    if (const Json* arguments = text.if_contains("arguments")) answer.closing.arguments.emplace(*arguments);
    if (const Json* value = text.if_contains("value")) answer.closing.value.emplace(*value);
  } else if (auto* mark = std::get_if<MarkCommand>(&action)) {
    take("note", mark->request.note);
    if (const Json* output = text.if_contains("output")) mark->request.output.emplace(*output);
  } else if (auto* tell = std::get_if<TellCommand>(&action)) {
    take("text", tell->text);
  }
}

}  // namespace perdure
