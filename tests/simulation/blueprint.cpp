#include "tests/simulation/blueprint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace perdure {
namespace {

ApprovalRule draw_approval_rule(Dice& dice) {
  using enum ApprovalRule;
  return dice.one_of({kNever, kNever, kNever, kAlways, kLargeAmounts});
}

ToolEffect draw_effect(Dice& dice) {
  using enum ToolEffect;
  return dice.one_of({kRead, kIdempotent, kOnce, kOnce});
}

ToolPlan draw_tool(Dice& dice, std::size_t index) {
  ToolPlan tool{fmt::format("t{}", index), draw_effect(dice), draw_approval_rule(dice)};
  tool.keyed = tool.effect != ToolEffect::kRead && dice.percent(35);
  using enum Protocol;
  tool.protocol = dice.one_of({kCommand, kCommand, kCommand, kHttp, kHttp, kMcp});
  tool.allows_repeats = tool.effect != ToolEffect::kRead && dice.percent(15);
  tool.is_parallel = tool.effect != ToolEffect::kRead && dice.percent(25);
  tool.fails_on_error = dice.percent(30);
  tool.has_short_timeout = dice.percent(40);
  tool.renamable = !tool.keyed && tool.protocol != kMcp && dice.percent(30);
  return tool;
}

AgentPlan draw_agent(Dice& dice, std::size_t index, std::size_t agents, std::size_t tools) {
  AgentPlan agent{fmt::format("a{}", index)};
  for (std::size_t tool = 0; tool < tools; ++tool) {
    if (dice.percent(70)) agent.tools.push_back(tool);
  }
  if (agent.tools.empty()) agent.tools.push_back(dice.below(tools));
  for (std::size_t inner = index + 1; inner < agents; ++inner) {
    if (inner == index + 1 || dice.percent(30)) agent.inner.push_back(inner);
  }
  agent.asks_about_input = dice.percent(15);
  agent.blocks_input = dice.percent(5);
  agent.asks_about_output = dice.percent(20);
  agent.blocks_output = dice.percent(15);
  agent.is_typed = dice.percent(10);
  agent.stops_early = index == 0 && !agent.is_typed && dice.percent(10);
  return agent;
}

JsonObject draw_task_options(Dice& dice, const TaskPlan& task) {
  JsonObject options{{"retries", dice.one_of({0, 0, 1, 3})},
                     {"retry_delay", dice.one_of({"0s", "1s", "20s", "90s"})}};
  if (dice.percent(25)) options["timeout"] = dice.one_of({"2s", "45s"});
  if (dice.percent(25)) options["interrupt_timeout"] = dice.one_of({"3s", "1m"});
  if (dice.percent(10)) options["allow_failure"] = true;
  if (task.agent && dice.percent(10)) {
    const char* limit = dice.one_of({"turns", "tool_calls"});
    options["limits"] = JsonObject{{limit, dice.between(2, 5)}};
  }
  if (!task.agent && task.effect == ToolEffect::kRead && dice.percent(15))
    options["poll"] = dice.one_of({"5s", "70s"});
  if (task.depends_on.empty()) return options;
  if (dice.percent(35))
    options["trigger_rule"] = dice.one_of({"all_done", "none_failed", "one_done", "always"});
  if (dice.percent(10)) options["when"] = fmt::format("tasks.{}.state == 'success'", task.depends_on.back());
  return options;
}

TaskPlan draw_task(Dice& dice, std::string id, const Blueprint& blueprint, bool is_agent) {
  TaskPlan task{std::move(id)};
  if (is_agent) task.agent = dice.percent(80) ? 0 : dice.below(blueprint.agents.size());
  if (!is_agent) {
    task.effect = draw_effect(dice);
    task.protocol = dice.one_of({Protocol::kCommand, Protocol::kHttp});
    task.fails_on_error = task.effect != ToolEffect::kRead && dice.percent(25);
  }
  if (dice.percent(25)) task.listing = blueprint.task(kLister) ? Listing::kFromLister : Listing::kFixed;
  for (const TaskPlan& above : blueprint.tasks) {
    const bool is_needed = above.id == kLister && task.listing == Listing::kFromLister;
    if (is_needed || (above.id.front() != kExtraTask && dice.percent(50)))
      task.depends_on.push_back(above.id);
  }
  task.reads_upstream = !task.depends_on.empty() && dice.percent(50);
  task.has_risky_prompt = dice.percent(40);
  task.waits = dice.percent(55);
  task.options = draw_task_options(dice, task);
  task.rejects_when_late = task.options.contains("interrupt_timeout") && dice.percent(50);
  return task;
}

std::string revise_tool(ToolPlan& tool, Dice& dice) {
  const unsigned change = dice.below(5);
  if (change < 2) {
    ++(tool.renamable ? tool.renames : tool.site);
    return fmt::format("{} {}", tool.renamable ? "renames" : "moves", tool.program);
  }
  if (change < 4 || tool.effect == ToolEffect::kRead) {
    tool.approval = draw_approval_rule(dice);
    return "sets the approval of " + tool.program;
  }
  tool.effect = tool.effect == ToolEffect::kOnce ? ToolEffect::kIdempotent : ToolEffect::kOnce;
  return fmt::format("makes {} {}", tool.program, name_of(tool.effect));
}

std::string revise_agent(AgentPlan& agent, Dice& dice) {
  if (dice.percent(65)) {
    ++agent.wording;
    return "rewords " + agent.name;
  }
  bool& guards = *dice.one_of({&agent.asks_about_input, &agent.asks_about_output, &agent.blocks_output});
  guards = !guards;
  return "changes the guardrails of " + agent.name;
}

std::string revise_task(TaskPlan& task, Dice& dice) {
  if (dice.percent(65)) {
    ++task.wording;
    return "rewords " + task.id;
  }
  task.waits = !task.waits;
  return "changes on_interrupt of " + task.id;
}

// Steps of the first revision often agree. A later one has an amount that no other has had.
ScriptStep draw_script_step(const Blueprint& blueprint, unsigned id, Dice& dice) {
  const std::size_t tool = dice.below(blueprint.tools.size());
  return {id,
          tool,
          blueprint.tools[tool].effect,
          dice.between(1, 2),
          dice.one_of({kLargeAmount / 2, kLargeAmount / 2, kLargeAmount * 2}) +
              static_cast<int>(blueprint.revision),
          dice.percent(50)};
}

std::string revise_script(const Blueprint& blueprint, TaskPlan& task, Dice& dice) {
  std::vector<ScriptStep>& steps = task.script;
  const auto chosen = steps.begin() + dice.below(steps.size());
  const ScriptStep step = draw_script_step(blueprint, 100 * blueprint.revision, dice);
  const unsigned change = dice.below(5);
  if (change == 0) {
    std::swap(*chosen, dice.among(steps));
  } else if (change == 1 && steps.size() > 1) {
    steps.erase(chosen);
  } else if (change == 2) {
    steps.insert(chosen, step);
  } else {
    chosen->id = step.id;
    chosen->amount = step.amount;
  }
  return "edits the script of " + task.id;
}

std::string revise_extra_task(Blueprint& blueprint, Dice& dice) {
  const bool had_one = blueprint.tasks.back().id.front() == kExtraTask;
  if (had_one) blueprint.tasks.pop_back();
  if (had_one && dice.percent(50)) return "drops the extra task";
  // Of one kind for each id, since a task that turns from plain to agent has no call in common with itself.
  const unsigned kind = dice.below(2);
  blueprint.tasks.push_back(draw_task(dice, fmt::format("{}{}", kExtraTask, kind), blueprint, kind == 1));
  TaskPlan& extra = blueprint.tasks.back();
  extra.wording = 100 * blueprint.revision;
  if (extra.agent) extra.agent = 0;
  if (!extra.agent) {
    extra.effect = ToolEffect::kOnce;
    extra.options.erase("poll");
  }
  return "ends with the task " + extra.id;
}

template <class Plan>
const Plan* plan_named(const std::vector<Plan>& plans, std::string Plan::* member, std::string_view name) {
  const auto found = std::ranges::find(plans, stem_of(name), member);
  return found == plans.end() ? nullptr : &*found;
}

}  // namespace

std::string ToolPlan::name() const { return renames == 0 ? program : fmt::format("{}_{}", program, renames); }

const ToolPlan* Blueprint::tool(std::string_view name) const {
  return plan_named(tools, &ToolPlan::program, name);
}
const AgentPlan* Blueprint::agent(std::string_view name) const {
  return plan_named(agents, &AgentPlan::name, name);
}
const TaskPlan* Blueprint::task(std::string_view id) const { return plan_named(tasks, &TaskPlan::id, id); }

std::string_view stem_of(std::string_view name) { return name.substr(0, name.find_first_of("_[")); }

Blueprint draw_blueprint(Dice& dice) {
  Blueprint blueprint;
  const std::size_t tools = dice.between(1, 3);
  for (std::size_t i = 0; i < tools; ++i) blueprint.tools.push_back(draw_tool(dice, i));
  const std::size_t agents = dice.one_of({1U, 1U, 2U, 2U, 3U});
  for (std::size_t i = 0; i < agents; ++i) blueprint.agents.push_back(draw_agent(dice, i, agents, tools));
  if (dice.percent(15))
    blueprint.tasks.push_back({.id = std::string(kLister), .options = {{"output", "json"}}});
  const unsigned tasks = dice.one_of({1U, 1U, 2U, 2U, 3U});
  for (unsigned i = 0; i < tasks; ++i) {
    const bool is_agent = dice.percent(i == 0 ? 85 : 45);
    blueprint.tasks.push_back(draw_task(dice, fmt::format("job{}", i), blueprint, is_agent));
  }
  blueprint.has_fallback = dice.percent(15);
  if (dice.percent(8)) blueprint.options["timeout"] = dice.one_of({"10s", "2m"});
  if (dice.percent(10)) blueprint.options["max_active_runs"] = 1;
  if (dice.percent(15)) blueprint.options["max_active_tasks"] = dice.between(1, 2);
  return blueprint;
}

void make_tasks_external(Blueprint& blueprint, Dice& dice) {
  // A process's step and an MCP server's tool of that name are different tools, each with its own keys.
  for (ToolPlan& tool : blueprint.tools) {
    if (tool.protocol == Protocol::kMcp) tool.keyed = false;
  }
  bool is_first = true;
  for (TaskPlan& task : blueprint.tasks) {
    if (task.id == kLister || (!std::exchange(is_first, false) && dice.percent(50))) continue;
    task.is_external = true;
    task.effect = ToolEffect::kRead;
    task.protocol = Protocol::kCommand;
    task.fails_on_error = false;
    // A prompt that came back to an earlier text would revive answers that the checker has taken back.
    task.reads_upstream = false;
    // An error that replays would be polled for ever.
    if (!task.options.contains("timeout")) task.options.erase("poll");
    if (task.agent && dice.percent(70)) continue;
    task.agent.reset();
    for (unsigned id = dice.between(2, 5); id > 0; --id)
      task.script.push_back(draw_script_step(blueprint, id, dice));
  }
}

std::string revise(Blueprint& blueprint, Dice& dice) {
  ++blueprint.revision;
  for (TaskPlan& task : blueprint.tasks) {
    if (!task.script.empty() && dice.percent(50)) return revise_script(blueprint, task, dice);
  }
  const unsigned part = dice.below(10);
  if (part < 4) return revise_tool(dice.among(blueprint.tools), dice);
  if (part < 7) return revise_agent(dice.among(blueprint.agents), dice);
  if (part < 9) return revise_task(dice.among(blueprint.tasks), dice);
  return revise_extra_task(blueprint, dice);
}

}  // namespace perdure
