#include "engine/replay/call_rules.hpp"

#include <algorithm>
#include <ranges>

#include "engine/dag/remedy_section.hpp"
#include "engine/replay/fingerprint.hpp"

namespace perdure {
namespace {

Duration timeout_of_tasks_call(const Task& task) { return task.def->timeout.value_or(ToolDef().timeout); }

// It has the variables that the task gives its own process.
ProcessDef given_command(const Task& task, const std::vector<std::string>& argv) {
  ProcessDef command;
  for (const std::string& word : argv) command.argv.push_back(Template::literal(word));
  const auto* work = std::get_if<CallWork>(&task.def->work);
  if (const auto* own = work != nullptr ? std::get_if<ProcessDef>(&work->target) : nullptr)
    command.env = own->env;
  return command;
}

CallRules rules_of_external_call(const Task& task, const GivenRemedies* given) {
  CallRules rules{.definition = task.definition, .timeout = timeout_of_tasks_call(task)};
  if (given == nullptr) return rules;
  rules.folder = given->folder;
  rules.timeout = given->timeout.value_or(rules.timeout);
  rules.remedies.is_kept = given->is_kept;
  if (!given->check.empty()) rules.remedies.check = check_by_own_code(given_command(task, given->check));
  if (given->undo.empty()) return rules;
  UndoDef undo{{.target = given_command(task, given->undo)}};
  undo.action.timeout = std::max(undo.action.timeout, rules.timeout);
  if (!given->undo_check.empty()) undo.check = check_by_own_code(given_command(task, given->undo_check));
  if (given->undo_needs_approval) undo.approval = *Expression::parse("true");
  rules.remedies.undo = std::make_shared<const UndoDef>(std::move(undo));
  return rules;
}

// Returns whether the DAG has the call's tool or task, with its command or URL.
bool take_remedies(const Dag& dag, const StepBegan& call, CallRules& rules) {
  const std::string& endpoint = call.as<ToolStep>()->endpoint;
  if (call.agent.empty()) {
    const auto index = dag.task_index.find(call.name);
    const auto* work =
        index != dag.task_index.end() ? std::get_if<CallWork>(&dag.tasks[index->second].work) : nullptr;
    if (work == nullptr || endpoint_digest(work->target) != endpoint) return false;
    rules.remedies = work->remedies;
    return true;
  }
  const ToolDef* tool = tool_of(dag, call);
  if (tool == nullptr || endpoint_digest(tool->target, call.server().empty() ? "" : call.name) != endpoint)
    return false;
  rules.remedies = tool->remedies;
  rules.folder = dag.tools.find(call.tool_id().defined_as())->second.folder;
  return true;
}

}  // namespace

const ToolDef* tool_of(const Dag& dag, const StepBegan& step) {
  if (step.external || step.agent.empty() || step.stage()) return nullptr;
  const auto found = dag.tools.find(step.server().empty() ? std::string_view(step.name) : step.server());
  if (found == dag.tools.end()) return nullptr;
  return found->second.mcp ? rules_for(found->second, step.name) : &found->second;
}

bool is_own_code(const Run& run, const Step& call) {
  return call.began.external || run.origin.driver == Driver::kLibrary;
}

CallRules rules_of_call(const Run& run, const Task& task, const Step& call) {
  if (task.is_undo()) {
    const Step& undone = undone_call(run, call.began);
    CallRules rules = rules_of_call(run, run.task(undone_task(call.began)), undone);
    const std::shared_ptr<const UndoDef> undo = std::exchange(rules.remedies, {}).undo;
    if (undo) rules.remedies.check = undo->check;
    // The user's own code gives one time for a call and its undo to land, which cuts neither off.
    if (!is_own_code(run, undone)) rules.timeout = undo ? undo->action.timeout : ActionDef().timeout;
    return rules;
  }
  if (call.began.external) return rules_of_external_call(task, call.began.as<ToolStep>()->remedies.get());
  const ToolDef* tool = tool_of(task.dag(), call.began);
  CallRules rules{.timeout = tool != nullptr ? tool->timeout : timeout_of_tasks_call(task)};
  for (const Definition& definition : std::views::reverse(run.definitions)) {
    rules.definition = &definition;
    if (take_remedies(*definition.dag, call.began, rules)) break;
  }
  return rules;
}

StepPath undo_path(const Task& task, StepNumber call, std::uint32_t position) {
  return StepPath({task.number, call, position});
}

TaskNumber undone_task(const StepBegan& step) { return step.path.numbers().at(0); }

bool is_about_a_call(const StepBegan& step) { return step.path.numbers().at(1) != kNoStep; }

const Step& undone_call(const Run& run, const StepBegan& step) {
  return run.task(undone_task(step)).steps->step(step.path.numbers().at(1));
}

}  // namespace perdure
