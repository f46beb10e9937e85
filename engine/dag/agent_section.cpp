#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/dag/graph.hpp"
#include "engine/dag/ids.hpp"
#include "engine/dag/schema_field.hpp"
#include "engine/dag/section.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {
namespace {

std::vector<std::string> read_agent_tools(const DagDraft& draft, const DocField& field) {
  std::vector<std::string> tools;
  std::set<std::string_view> seen;
  for (const DocField& item : field.one_or_more()) {
    const std::optional<std::string_view> name = item.text();
    if (!name) continue;
    if (!draft.tool_and_agent_reads.contains(*name)) {
      if (!draft.needs_definitions()) continue;
      draft.problems.error(
          item.node().offset,
          fmt::format("{} uses {}, which is neither a tool nor an agent{}", item.owner(), in_quotes(*name),
                      draft.problems.suggest(*name, draft.tool_and_agent_reads)));
    } else if (seen.insert(*name).second) {
      tools.emplace_back(*name);
    }
  }
  return tools;
}

void read_guardrail_test(const DocField& test, TemplateReader& templates, GuardrailDef& guardrail) {
  static constexpr auto kSeen = names("input", "output");
  if (test.name() == "when") {
    const auto seen = std::span(kSeen).first(guardrail.stage == GuardStage::kInput ? 1 : 2);
    if (auto condition = templates.with_names(seen).condition(test)) {
      guardrail.reason = condition->source();
      guardrail.test = *std::move(condition);
    }
  } else if (const std::optional<std::string_view> pattern = test.text()) {
    guardrail.reason = fmt::format("it matches {}", *pattern);
    auto regex = Regex::compile(*pattern);
    if (regex) {
      guardrail.test = *std::move(regex);
    } else {
      test.error("is not a regular expression in RE2's syntax: " + regex.error());
    }
  }
}

std::vector<GuardrailDef> read_guardrails(const DocField& list, TemplateReader& templates, bool is_code) {
  std::vector<GuardrailDef> guardrails;
  std::set<std::string> seen;
  const std::vector<DocField> items = list.items();
  if (items.size() > Limits::kGuardrailsPerAgent) {
    list.error_at_key(
        fmt::format("has {} entries; the most is {}", items.size(), Limits::kGuardrailsPerAgent));
    return {};
  }
  for (const DocField& item : items) {
    GuardrailDef& guardrail = guardrails.emplace_back();
    DocSection section(item);
    const auto name = section.require("name");
    if (const auto text = name ? name->text() : std::nullopt; name && text) {
      guardrail.name = *text;
      if (const std::string fault = check_task_id(*text); !fault.empty())
        name->error("is not a valid name: " + fault);
      if (!seen.insert(guardrail.name).second) name->error("is that of another guardrail of this agent");
    }
    // A stage that is wrong is taken for the one that sees more, so that it causes no second error.
    const auto stage = section.require("stage");
    guardrail.stage = (stage ? stage->choice<GuardStage>() : std::nullopt).value_or(GuardStage::kOutput);
    if (const auto test = is_code ? std::nullopt : section.require_one_of(names("match", "when")))
      read_guardrail_test(*test, templates, guardrail);
    if (const auto action = section.take("action"))
      guardrail.action = action->choice<GuardAction>().value_or(guardrail.action);
    if (const auto reason = section.take("reason")) {
      guardrail.reason = reason->text().value_or("");
      if (find_template(guardrail.reason))
        reason->warning("is plain text, so its {{ }} is shown as it stands");
    }
    section.finish();
  }
  return guardrails;
}

std::optional<OutputSchema> read_output_schema(DocSection& section) {
  constexpr unsigned kMostCorrections = 100;
  const auto field = section.take_unless_null("output_schema");
  const auto retries =
      section.take_if(field.has_value(), "output_retries", R"(agents with an "output_schema")");
  if (!field) return std::nullopt;
  if (!field->is(DocKind::kMap)) {
    field->wrong_kind(
        "a JSON Schema, like {type: object, properties: {ok: {type: boolean}}, required: [ok]}");
    return std::nullopt;
  }
  OutputSchema schema{field->value(), read_schema(*field)};
  if (retries) schema.corrections = retries->whole_number(0, kMostCorrections).value_or(0);
  return schema;
}

std::string read_agents_model(const DagDraft& draft, const DocField& field) {
  const std::optional<std::string_view> name = field.text();
  if (name && !draft.dag.models.contains(*name) && draft.needs_definitions()) {
    field.error(fmt::format("is {}, which is not defined under \"models\"{}", in_quotes(*name),
                            draft.problems.suggest(*name, draft.dag.models)));
  }
  return std::string(name.value_or(""));
}

ContextDef read_context(const DagDraft& draft, const DocField& field) {
  ContextDef context;
  DocSection section(field);
  if (const auto most = section.take_unless_null("max_tokens"))
    context.max_tokens = most->whole_number(Limits::kLeastContextTokens, Limits::kContextTokens);
  if (const auto model = section.take_unless_null("summarize_with"))
    context.summarize_with = read_agents_model(draft, *model);
  section.finish();
  return context;
}

DependencyGraph graph_of_agents(const Dag& dag, const std::vector<DocField>& entries) {
  std::map<std::string_view, std::size_t> index;
  for (const DocField& entry : entries) index.emplace(entry.name(), index.size());
  DependencyGraph graph(entries.size());
  for (const auto& [name, agent] : dag.agents) {
    for (const std::string& tool : agent.tools) {
      const auto inner = index.find(tool);
      if (inner != index.end() && !dag.tools.contains(tool)) graph[index.at(name)].push_back(inner->second);
    }
  }
  return graph;
}

}  // namespace

void read_agent(DagDraft& draft, const DocField& entry) {
  AgentDef agent{std::string(entry.name())};
  TemplateReader templates(draft, draft.tool_and_agent_reads[agent.name]);
  DocSection section(entry);
  agent.description = section.description();
  if (const auto model = section.require("model")) agent.model = read_agents_model(draft, *model);
  if (const auto instructions = section.take("instructions")) {
    agent.instructions = templates.text(*instructions, SecretUse::kRefused);
  }
  if (const auto tools = section.take("tools")) agent.tools = read_agent_tools(draft, *tools);
  if (const auto guardrails = section.take("guardrails"))
    agent.guardrails = read_guardrails(*guardrails, templates, draft.is_code);
  if (const auto rule = section.take("stop_when"))
    agent.stop_when = templates.with_names(kStopNames).condition(*rule);
  agent.output_schema = read_output_schema(section);
  if (const auto context = section.take_unless_null("context")) agent.context = read_context(draft, *context);
  section.finish();
  draft.dag.agents.emplace(entry.name(), std::move(agent));
}

void check_agent_nesting(DagDraft& draft, const std::vector<DocField>& entries) {
  const DependencyGraph graph = graph_of_agents(draft.dag, entries);
  const GraphOrder sorted = order_graph(graph);
  for (const std::vector<std::size_t>& cycle : sorted.cycles) {
    std::string path;
    for (const std::size_t agent : cycle) path += fmt::format("{} -> ", entries[agent].name());
    const DocField& first = entries[cycle.front()];
    first.error_at_key(fmt::format("uses itself as a tool, in a cycle: {}{}", path, first.name()));
  }
  if (!sorted.cycles.empty()) return;
  std::vector<std::size_t> levels(graph.size(), 1);
  for (const std::size_t agent : sorted.order) {
    for (const std::size_t inner : graph[agent]) levels[agent] = std::max(levels[agent], levels[inner] + 1);
    if (levels[agent] == Limits::kAgentNesting + 1) {
      entries[agent].error_at_key(fmt::format(
          "starts a chain of more than {} agents that use the next as a tool", Limits::kAgentNesting));
    }
  }
}

}  // namespace perdure
