#include "engine/workers/remedy_calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/masked_text.hpp"
#include "engine/calls/render.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/protocol.hpp"
#include "engine/workers/discovery.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/work.hpp"

namespace perdure {
namespace {

JsonObject facts_of_call(const Run& run, const Task& task, const Step& call) {
  const StepLog& log = *task.steps;
  const std::string_view key = call.began.key();
  return {{"idempotency_key", idempotency_key(run, task, call)},
          {"key", key.empty() ? Json() : Json(key)},
          {"tool", call.began.name},
          {"task", task.id},
          {"step", call.entry()},
          {"sent_at", format_timestamp(log.step(call.entry()).began_at)},
          {"undoes", nullptr}};
}

// A later definition may read names that the call's own did not have.
Json with_later_names(const Json& own, const Json& later) {
  JsonObject all = own.get_object();
  for (const auto& member : later.get_object()) all.insert(member);
  return all;
}

Json listing_of(const StepLog& log, std::string_view server, std::string_view tool) {
  for (Json& listing : discovered_tools(log, server)) {
    if (json_text(listing, "name") == tool) return std::move(listing);
  }
  return JsonObject{{"name", tool}};
}

}  // namespace

RemedyScope::Origin RemedyScope::origin_of(const Run& run, const Task& task, const Step& call) {
  if (task.is_undo()) return origin_of(run, run.task(undone_task(call.began)), undone_call(run, call.began));
  const unsigned attempt = task.steps->last_send(*task.steps->ledger().find(call.entry())).began.attempt;
  const auto past = std::ranges::lower_bound(task.past_inputs, attempt, {}, &PastInputs::last_attempt);
  if (past != task.past_inputs.end()) return {task, call, *past};
  return {task, call, {attempt, task.inputs_at.value_or(kLatest), task.definition, task.item}};
}

RemedyScope::RemedyScope(const Run& run, const CallRules& rules, Origin origin)
    : RunScope(run, *origin.inputs.definition, origin.inputs.clock),
      rules_(rules),
      origin_(std::move(origin)),
      is_own_code_(is_own_code(run, origin_.call)) {}

RemedyScope::RemedyScope(const Run& run, const Task& task, const Step& call, const CallRules& rules)
    : RemedyScope(run, rules, origin_of(run, task, call)) {
  const Definition& then = *origin_.inputs.definition;
  settings_ = {{"params", with_later_names(then.params, rules.definition->params)},
               {"env", with_later_names(then.env, rules.definition->env)}};
  const StepLog& log = *origin_.task.steps;
  JsonObject facts{{"args", log.arguments_of(origin_.call)}, {"call", facts_of_call(run, task, call)}};
  if (task.is_undo()) facts["call"].get_object()["undoes"] = facts_of_call(run, origin_.task, origin_.call);
  // What stands in for a lost result must not end up in a URL or a path.
  const std::shared_ptr<const ToolResult>& result = log.ledger().find(origin_.call.entry())->result;
  if (result && result->content.text() != lost_result()->content.text()) {
    if (Json value = value_in(result->content.text()); !value.is_null() && value != "")
      facts["result"] = std::move(value);
    // Code gets back exactly what it returned: an id such as 1e5 is no number.
    if (is_own_code_) facts["result_text"] = result->content.text();
  }
  facts_ = std::move(facts);
}

const Json* RemedyScope::root(std::string_view name) const {
  if (name == "item" && origin_.task.parent != nullptr) return &origin_.inputs.item;
  if (const Json* setting = settings_.if_contains(name)) return setting;
  const Json* fact = json_member(facts_, name);
  return fact != nullptr ? fact : RunScope::root(name);
}

Result<ToolCall> RemedyScope::plan(const ActionDef& action) const {
  const bool takes_facts = action.mcp_tool.empty() && !std::holds_alternative<HttpDef>(action.target);
  // A check that looked for the marker would find that the call had not run.
  if (const auto variable = takes_facts ? masked_variable_within(facts_) : std::nullopt)
    return masked_secret_error("the call's arguments or result", *variable);
  PERDURE_ASSIGN(Target target, render_target(action.target, *this, takes_facts ? &facts_ : nullptr));
  ToolCall call{.dag = rules_.definition->dag,
                .target = std::move(target),
                .folder = rules_.folder,
                .timeout = action.timeout,
                .inherits_as_task = origin_.call.began.external || origin_.call.began.agent.empty()};
  if (action.mcp_tool.empty()) return call;
  const std::string_view server = origin_.call.began.server();
  PERDURE_ASSIGN(Json arguments, action.mcp_arguments ? action.mcp_arguments->render(*this)
                                                      : Result<Json>(*json_member(facts_, "args")));
  // A session goes by the server's name, and the undo task may need one name with several commands.
  call.mcp = McpRequest{McpRequest::Action::kCall,
                        fmt::format("{}#{}", server, destination_digest(call.target).substr(0, 8)),
                        listing_of(*origin_.task.steps, server, action.mcp_tool), std::move(arguments)};
  return call;
}

Json value_in(std::string_view text) {
  Result<Json> value = read_text_as(OutputFormat::kJson, text);
  return value ? *std::move(value) : *read_text_as(OutputFormat::kText, text);
}

Json show(const ToolCall& call) {
  if (!call.mcp) return show(call.target);
  return JsonObject{{"tool", json_text(call.mcp->tool, "name")}, {"args", call.mcp->arguments}};
}

}  // namespace perdure
