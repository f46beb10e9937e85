#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/dag/draft.hpp"
#include "engine/dag/graph.hpp"

namespace perdure {
namespace {

// What an agent can get to: through its model, its tools, and the agents that it uses as tools.
struct AgentReach {
  TemplateReads reads;      // One for each task.
  std::string_view effect;  // The first tool that is not a `read`.
  std::vector<std::string>
      gates;                  // The first few tools and guardrails that can need approval, as `tool (agent)`.
  std::string_view unpriced;  // The first model without a `price`.
  const ModelDef* unbounded = nullptr;  // The first that a budget could not hold.
  bool starts_servers = false;
  std::size_t work = 0;

  void add_tool(const ToolDef& tool, const AgentDef& agent) {
    starts_servers |= tool.mcp && std::holds_alternative<ProcessDef>(tool.target);
    if (tool.mcp && !tool.mcp->allowed.empty()) {
      work += tool.mcp->allowed.size();
      for (const ToolDef& allowed : tool.mcp->allowed) add_tool(allowed, agent);
      return;
    }
    if (effect.empty() && tool.effect != ToolEffect::kRead && (!tool.wait || tool.wait->acts()))
      effect = tool.name;
    if (tool.approval) add_gate(tool.name, agent);
  }

  void add_guardrails(const AgentDef& agent) {
    work += agent.guardrails.size();
    for (const GuardrailDef& guardrail : agent.guardrails) {
      if (guardrail.action == GuardAction::kRequireApproval) add_gate("guardrail " + guardrail.name, agent);
    }
  }

  void add_gate(std::string_view name, const AgentDef& agent) {
    constexpr std::size_t kGatesShown = 5;
    if (gates.size() == kGatesShown) return;
    gates.push_back(fmt::format("{} ({})", abbreviate(name, Limits::kNameBytes),
                                abbreviate(agent.name, Limits::kNameBytes)));
  }
};

AgentReach find_agent_reach(const DagDraft& draft, const AgentDef& outermost) {
  AgentReach reach;
  std::set<std::size_t> tasks;
  std::set<const TemplateReads*> visited;
  const auto visit = [&](const ByName<TemplateReads>& reads, std::string_view name) {
    ++reach.work;
    const auto found = reads.find(name);
    if (found == reads.end() || !visited.insert(&found->second).second) return false;
    reach.work += found->second.tasks.size();
    if (!reach.reads.item) reach.reads.item = found->second.item;
    for (const TaskMention& read : found->second.tasks) {
      if (tasks.insert(read.task).second) reach.reads.tasks.push_back(read);
    }
    return true;
  };
  const auto visit_models = [&](std::string_view name) {
    while (visit(draft.model_reads, name) && draft.dag.models.contains(name)) {
      const ModelDef& model = draft.dag.models.find(name)->second;
      if (reach.unpriced.empty() && !model.price) reach.unpriced = name;
      if (reach.unbounded == nullptr && !lack_for_budgets(model, true).empty()) reach.unbounded = &model;
      name = model.fallback;
    }
  };
  visit(draft.tool_and_agent_reads, outermost.name);
  std::vector<const AgentDef*> agents{&outermost};
  for (std::size_t next = 0; next < agents.size(); ++next) {
    const AgentDef& agent = *agents[next];
    visit_models(agent.model);
    visit_models(agent.context.summarize_with);
    reach.add_guardrails(agent);
    for (const std::string& name : agent.tools) {
      const bool first_time = visit(draft.tool_and_agent_reads, name);
      const auto tool = draft.dag.tools.find(name);
      if (tool != draft.dag.tools.end()) {
        reach.add_tool(tool->second, agent);
      } else if (first_time) {
        agents.push_back(&draft.dag.agents.at(name));
      }
    }
  }
  return reach;
}

void warn_of_keyless_effects(const TaskLinks& links, std::string_view cause) {
  if (!links.keyless_for_each) return;
  links.keyless_for_each->warning(fmt::format(
      R"(has no "for_each_key", and the task {}; an item that changes in any field passes for a new one, )"
      R"(whose effects need approval after a clear. Name each instance, like for_each_key: "{{{{ item.id }}}}")",
      cause));
}

void check_items(DagDraft& draft) {
  for (std::size_t i = 0; i < draft.dag.tasks.size(); ++i) {
    const TaskDef& task = draft.dag.tasks[i];
    const TaskLinks& links = draft.task_links[i];
    if (links.reads.item && !task.for_each) {
      draft.problems.add(
          Severity::kError, *links.reads.item,
          fmt::format(R"(task {} reads item here, but it has no "for_each")", in_quotes(task.id)));
    }
    const auto* call = std::get_if<CallWork>(&task.work);
    const auto* wait = std::get_if<WaitWork>(&task.work);
    if ((call != nullptr && call->effect != ToolEffect::kRead) || (wait != nullptr && wait->wait.acts()))
      warn_of_keyless_effects(links, "has an effect");
  }
}

void report_unpriced(const DocField& field, std::string_view model) {
  field.problems().error(
      field.node().offset,
      fmt::format(R"({} has a "cost" limit, but can use model {}, which has no "price"; add one, )"
                  "like price: {{input: 3, output: 15}} for a million tokens",
                  field.owner(), in_quotes(model)));
}

void check_fits_budgets(const DagDraft& draft, const DocField& field, const ModelDef& model,
                        bool makes_requests) {
  const std::string lack = draft.dag.budgets.empty() ? "" : lack_for_budgets(model, makes_requests);
  if (lack.empty()) return;
  field.problems().error(
      field.node().offset,
      fmt::format("{} is under the budget {}, but can use model {}, which {}", field.owner(),
                  in_quotes(draft.dag.budgets.begin()->first), in_quotes(model.id), lack));
}

void add_what_gateways_reach(DagDraft& draft) {
  for (std::size_t i = 0; i < draft.task_links.size(); ++i) {
    TaskLinks& links = draft.task_links[i];
    if (!links.model) continue;
    const std::string& name = links.model->node().text;
    const TemplateReads& reads = draft.model_reads[name];
    if (!draft.inherit(reads.tasks.size(), *links.model)) return;
    links.reads.add(reads);
    if (draft.dag.tasks[i].limits.cost && !draft.dag.models.at(name).price)
      report_unpriced(*links.model, name);
    check_fits_budgets(draft, *links.model, draft.dag.models.at(name), false);
  }
}

void add_what_agents_reach(DagDraft& draft) {
  std::map<std::string_view, AgentReach> reaches;
  for (TaskLinks& links : draft.task_links) {
    if (!links.agent) continue;
    const DocField& field = *links.agent;
    const auto [known, is_new] = reaches.try_emplace(field.node().text);
    AgentReach& reach = known->second;
    if (is_new) reach = find_agent_reach(draft, draft.dag.agents.at(field.node().text));
    if (!draft.inherit(is_new ? reach.work : reach.reads.tasks.size(), field)) return;
    links.reads.add(reach.reads);
    if (!reach.effect.empty()) warn_of_keyless_effects(links, "can call " + in_quotes(reach.effect));
    TaskDef& task = draft.dag.tasks[static_cast<std::size_t>(&links - draft.task_links.data())];
    std::get<AgentWork>(task.work).starts_servers = reach.starts_servers;
    if (task.limits.cost && !reach.unpriced.empty()) report_unpriced(field, reach.unpriced);
    if (reach.unbounded != nullptr) check_fits_budgets(draft, field, *reach.unbounded, true);
    if (reach.gates.empty() || task.interrupts.mode == OnInterrupt::kWait) continue;
    draft.problems.add(Severity::kWarning, {field.node().offset},
                       fmt::format("{} can call {}; with nobody set up to answer, a call that needs approval "
                                   "fails the task with {}, unless it has `on_interrupt: wait`",
                                   field.owner(), fmt::join(reach.gates, ", "), errors::kDeferral));
  }
}

void report_task_cycle(DagDraft& draft, const std::vector<std::size_t>& cycle) {
  const std::string& first = draft.dag.tasks[cycle.front()].id;
  std::string path;
  for (const std::size_t task : cycle) path += fmt::format("{} -> ", draft.dag.tasks[task].id);
  const auto edge = std::ranges::find(draft.task_links[cycle.front()].depends_on, cycle[1 % cycle.size()],
                                      &TaskMention::task);
  draft.problems.add(
      Severity::kError, edge->place,
      fmt::format("task {} depends on itself, in a cycle: {}{}", in_quotes(first), path, first));
}

void check_task_reads(DagDraft& draft, const DependencyGraph& graph, const std::vector<std::size_t>& order) {
  std::vector<TaskDef>& tasks = draft.dag.tasks;
  std::vector<UpstreamQuestion> questions;
  std::vector<const DocPlace*> places;
  std::vector<std::size_t> last_reader(tasks.size(), tasks.size());
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    // The misspelt dependency is probably the task that it reads.
    if (draft.task_links[task].has_unknown_dependency) continue;
    for (const TaskMention& read : draft.task_links[task].reads.tasks) {
      if (std::exchange(last_reader[read.task], task) == task) continue;
      questions.push_back({task, read.task});
      places.push_back(&read.place);
    }
  }
  const std::vector<bool> answers = answer_upstream(graph, order, questions);
  for (std::size_t i = 0; i < questions.size(); ++i) {
    TaskDef& reader = tasks[questions[i].node];
    const std::string& read = tasks[questions[i].upstream].id;
    if (answers[i]) {
      reader.reads.push_back(read);
    } else if (questions[i].node == questions[i].upstream) {
      draft.problems.add(
          Severity::kError, *places[i],
          fmt::format("task {} reads itself; it can read only tasks upstream of it", in_quotes(read)));
    } else {
      draft.problems.add(
          Severity::kError, *places[i],
          fmt::format("task {} reads task {}, which is not upstream of it; add it to \"depends_on\"",
                      in_quotes(reader.id), in_quotes(read)));
    }
  }
}

}  // namespace

void link_tasks(DagDraft& draft) {
  add_what_agents_reach(draft);
  add_what_gateways_reach(draft);
  check_items(draft);
  DependencyGraph graph(draft.task_links.size());
  for (std::size_t task = 0; task < graph.size(); ++task) {
    for (const TaskMention& above : draft.task_links[task].depends_on) graph[task].push_back(above.task);
  }
  const GraphOrder sorted = order_graph(graph);
  for (const std::vector<std::size_t>& cycle : sorted.cycles) report_task_cycle(draft, cycle);
  if (sorted.cycles.empty()) check_task_reads(draft, graph, sorted.order);
}

}  // namespace perdure
