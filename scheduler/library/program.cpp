#include "scheduler/library/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/dag/compile.hpp"
#include "engine/dag/ids.hpp"
#include "scheduler/library/caught.hpp"

namespace perdure {
namespace {

Error invalid_part(std::string_view kind, std::string_view name, std::string_view fault) {
  return {kInvalidAgentError, fmt::format("{} {} {}", kind, to_json(Json(abbreviate(name, 100))), fault)};
}

bool is_copy_of(const v1::Agent& one, const v1::Agent& other) {
  const auto members = [](const v1::Agent& agent) {
    return std::tie(agent.name, agent.description, agent.instructions, agent.model, agent.tools,
                    agent.guardrails, agent.limits, agent.stop_when, agent.on_failure, agent.context_tokens);
  };
  return members(one) == members(other) && std::ranges::equal(one.agents, other.agents, is_copy_of);
}

// What the readers of the document cannot see: the callables, and two things of one name.
Result<void> check_own_members(const v1::Agent& agent) {
  const auto refuse = [&](std::string_view fault) { return invalid_part("agent", agent.name, fault); };
  if (const std::string fault = check_tool_name(agent.name); !fault.empty())
    return refuse("does not have a valid name: " + fault);
  const v1::Model& model = agent.model;
  if (model.function ? !model.api.empty() || !model.base_url.empty()
                     : model.api.empty() || model.api == name_of(ModelApi::kCode)) {
    return refuse(R"(needs a model with either an `api`, such as "openai-chat", or a `function` and no URL)");
  }
  std::set<std::string_view> offered;
  for (const v1::Tool& tool : agent.tools) {
    if (!offered.insert(tool.name).second) return refuse(fmt::format("has two tools named {}", tool.name));
  }
  for (const v1::Agent& inner : agent.agents) {
    if (!offered.insert(inner.name).second) return refuse(fmt::format("has two tools named {}", inner.name));
    if (inner.limits != v1::Limits())
      return invalid_part("agent", inner.name,
                          "has limits, but those cover a whole run; give them to the outermost");
    if (inner.on_failure != v1::OnFailure::kKeep)
      return invalid_part("agent", inner.name,
                          "has `on_failure`, but that covers a whole run; give it to the outermost");
  }
  for (const v1::Guardrail& guardrail : agent.guardrails) {
    if (!guardrail.function) return invalid_part("guardrail", guardrail.name, "has no function");
  }
  return {};
}

Result<void> gather_tool(AgentParts& parts, const v1::Tool& tool) {
  const auto refuse = [&](std::string_view fault) { return invalid_part("tool", tool.name, fault); };
  if (!tool.function) return refuse("has no function");
  if (tool.approval.kind == v1::Approval::Kind::kWhen && !tool.approval.predicate)
    return refuse("has an approval without its predicate");
  if (tool.approval.kind == v1::Approval::Kind::kCallback && !tool.approval.callback)
    return refuse("has an approval without its callback");
  const v1::Undo& undo = tool.undo;
  if (tool.effect == v1::Effect::kRead && (tool.check || undo != v1::Undo()))
    return refuse("has a check or an undo, but a read does not act; remove one of the two");
  if (!undo.function && (undo.check || undo.needs_approval))
    return refuse("has an undo without its function");
  if (undo.function && undo.is_kept)
    return refuse("has an undo that is kept, and a function too; give it one of them");
  if (tool.lands_within.count() <= 0) return refuse("needs a `lands_within` above zero");
  if (*parts.tools.emplace(tool.name, &tool).first->second == tool) return {};
  return refuse("is the name of two different tools; rename one, or give both agents copies of one Tool");
}

Result<void> gather_agent(AgentParts& parts, const v1::Agent& agent, std::vector<std::string_view> callers) {
  PERDURE_TRY(check_own_members(agent));
  const bool is_cycle = std::ranges::count(callers, agent.name) > 0;
  callers.emplace_back(agent.name);
  if (is_cycle) {
    return invalid_part("agent", agent.name,
                        fmt::format("uses itself as a tool, in a cycle: {}", fmt::join(callers, " -> ")));
  }
  if (const auto [known, is_new] = parts.agents.emplace(agent.name, &agent); !is_new) {
    if (is_copy_of(*known->second, agent)) return {};
    return invalid_part("agent", agent.name, "is the name of two different agents; rename one");
  }
  for (const v1::Tool& tool : agent.tools) PERDURE_TRY(gather_tool(parts, tool));
  for (const v1::Agent& inner : agent.agents) PERDURE_TRY(gather_agent(parts, inner, callers));
  return {};
}

// A condition that cannot be evaluated asks.
std::optional<std::string> reason_to_ask(const v1::Approval& approval, const Json& arguments) {
  if (approval.kind == v1::Approval::Kind::kNever) return std::nullopt;
  if (approval.kind != v1::Approval::Kind::kWhen) return approval.reason;
  const auto holds = caught([&] { return approval.predicate(to_json(arguments)); });
  if (!holds) return "its condition could not be evaluated: " + holds.error().message;
  return *holds ? std::optional(approval.reason) : std::nullopt;
}

template <class Part>
std::string names_in(const ByName<Part>& parts) {
  std::string listed;
  for (const auto& part : parts) listed.append(listed.empty() ? "" : ", ").append(part.first);
  return listed.empty() ? "none" : listed;
}

}  // namespace

Result<Program> Program::of(const v1::Agent& agent, const Environment::Variables& variables) {
  Program program;
  program.parts_.root = &agent;
  PERDURE_TRY(gather_agent(program.parts_, agent, {}));
  PERDURE_ASSIGN(program.document_, document_of(program.parts_));
  auto dag = restore_dag({"", to_json(program.document_)});
  if (!dag) return Error{kInvalidAgentError, dag.error().message};
  program.dag_ = *std::move(dag);
  program.mask_ = SecretMask(program.dag_->secret_names, variables);
  return program;
}

Result<DagSource> Program::source_for(const Items& input) const {
  PERDURE_TRY(conversation_of(input));
  Items masked = input;
  for (v1::Item& item : masked) {
    for (std::string* text : {&item.text, &item.arguments, &item.echo})
      *text = mask_.apply_to_json_text(std::move(*text));
  }
  DagSource source = source_for_run(document_, masked);
  if (source.document.size() <= Limits::kPayloadBytes) return source;
  return Error{errors::kPayloadTooLarge,
               fmt::format("the agent and its input are larger than {} MiB, the most that a run stores",
                           Limits::kPayloadBytes / Limits::kMiB)};
}

Result<void> Program::check_fits(const Dag& stored, std::string_view run_id) const {
  const auto differs = [&](std::string_view what, std::string_view expected, std::string_view received) {
    return Error{
        errors::kConflict,
        fmt::format("run {} was started with {}: expected {}, received {}. Give it the agent that it had",
                    run_id, what, expected, received)};
  };
  if (stored.id != dag_->id) return differs("another agent", stored.id, dag_->id);
  for (const auto& [name, tool] : stored.tools) {
    if (!dag_->tools.contains(name)) return differs("a tool that is missing", name, names_in(dag_->tools));
  }
  for (const auto& [name, model] : stored.models) {
    const auto given = dag_->models.find(name);
    if (given == dag_->models.end()) return differs("an agent that is missing", name, names_in(dag_->agents));
    if (given->second.api != model.api)
      return differs("another api for " + name, name_of(model.api), name_of(given->second.api));
  }
  return {};
}

Result<std::shared_ptr<const Dag>> Program::bind(const Dag& stored, std::string_view run_id) const {
  PERDURE_TRY(check_fits(stored, run_id));
  auto dag = std::make_shared<Dag>(stored);
  dag->lacks_code = false;
  dag->secret_names = dag_->secret_names;
  for (auto& [name, model] : dag->models) {
    model.base_url = dag_->models.at(name).base_url;
    model.api_key_env = dag_->models.at(name).api_key_env;
  }
  for (auto& [name, agent] : dag->agents) agent.guardrails = dag_->agents.at(name).guardrails;
  for (auto& [name, tool] : dag->tools) {
    // The function is the given one, so what it says of itself holds too.
    tool.effect = std::max(tool.effect, dag_->tools.at(name).effect);
    tool.schema = dag_->tools.at(name).schema;
    tool.remedies = dag_->tools.at(name).remedies;
    tool.timeout = dag_->tools.at(name).timeout;
    tool.approval_in_code = [&approval = parts_.tools.at(name)->approval,
                             mask = mask_](const Json& arguments) {
      const std::optional<std::string> reason = reason_to_ask(approval, arguments);
      return reason ? std::optional(mask.apply(*reason)) : std::nullopt;
    };
  }
  PERDURE_ASSIGN(GivenConversation given, conversation_of(input_of(stored.source)));
  auto& work = std::get<AgentWork>(dag->tasks.front().work);
  work.prompt = Template::literal(given.prompt.text());
  work.history = std::move(given.turns);
  return dag;
}

}  // namespace perdure
